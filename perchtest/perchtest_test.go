package perchtest_test

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/perchtest"
)

// The cases in testdata check that the workflow and the activities behave as documented.
func TestHandlerBehaviour(t *testing.T) {
	perchtest.Run(t, "testdata/cases.yaml", perchtest.Options{})
}

func TestLoadCasesReportsUnknownNamesWithTheirLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cases.yaml")
	const cases = `cases:
- name: n
  events: [{type: sms.snt}]
  calls: [{step: order}]
`
	if err := os.WriteFile(path, []byte(cases), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := perchtest.LoadCases(path, "testdata/perch.yaml", perchtest.Options{})
	for _, want := range []string{
		`:3: cases[0].events[0]`,
		`did you mean "sms.sent"?`,
		`:4: cases[0].calls[0].step`,
		`did you mean "chase/order"?`,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s in %v", want, err)
		}
	}
}

func ExampleSuite_Check() {
	suite, err := perchtest.Load("../examples/unsubscribes/perch.yaml", perchtest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(suite.Check(perchtest.Case{
		Events: []perchtest.Event{{Type: "email.unsubscribed"}},
		Replies: map[string][]perchtest.Reply{
			"sync-unsubscribe/contact": {{JSON: json.RawMessage(`{"id":7,"unsubscribed":true}`)}},
		},
		Calls: []perchtest.Call{
			{Step: "sync-unsubscribe/contact", Path: "/contacts/by-email/ana@example.com"},
			{Step: "sync-unsubscribe/update"},
		},
	}))
	// Output:
	// sync-unsubscribe/contact for msg_1: path
	//   want  "/contacts/by-email/ana@example.com"
	//   got   "/contacts/by-email/customer@example.com"
	// missing call     {"step":"sync-unsubscribe/update"}
}

func TestLoopsPagesFilesClocksAndStops(t *testing.T) {
	perchtest.Run(t, "testdata/jobs/cases.yaml", perchtest.Options{})
}

func TestStepsThatRunInlineOneAfterAnotherAreAllCalled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "perch.yaml")
	config := `
sources: {bird: {scheme: bird, secrets: env:SECRET}}
destinations: {app: {http: {url: env:APP_URL}}}
handlers: {h: {on: "*", steps: [{id: a, http: {to: app}}, {id: b, http: {to: app}}, {id: c, http: {to: app}}]}}`
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	suite, err := perchtest.Load(path, perchtest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	result, err := suite.Play(perchtest.Case{Events: []perchtest.Event{{Type: "sms.sent"}}})
	if err != nil || len(result.Calls) != 3 {
		t.Errorf("got the calls %+v, and %v", result.Calls, err)
	}
}
