package birdevent_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/perch/perch/birdevent"
	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/testenv"
)

// fitsItsType checks that the body's Go type has a place for each of its fields.
func fitsItsType(t *testing.T, body []byte) (eventType string) {
	t.Helper()
	ev, err := birdevent.Decode(body)
	var envelope struct{ Data json.RawMessage }
	if err != nil || json.Unmarshal(body, &envelope) != nil || ev.Timestamp.IsZero() {
		t.Fatalf("%s: %v", body, err)
	}
	strict := json.NewDecoder(bytes.NewReader(envelope.Data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(reflect.New(reflect.TypeOf(ev.Data)).Interface()); err != nil || reflect.ValueOf(ev.Data).IsZero() {
		t.Errorf("%s: %v", ev.Type, err)
	}
	return ev.Type
}

func TestTheCatalogIsThePublishedOne(t *testing.T) {
	var types []string
	for body := range bytes.Lines(testenv.Published(t, "events/bird.jsonl")) {
		types = append(types, fitsItsType(t, body))
	}
	if slices.Sort(types); !slices.Equal(types, birdevent.Types()) {
		t.Errorf("published %v\nknown %v", types, birdevent.Types())
	}
}

func TestEveryTypeHasASample(t *testing.T) {
	for _, eventType := range birdevent.Types() {
		body, err := bird.Sample(eventType, 1, time.Now())
		if err != nil || fitsItsType(t, body) != eventType {
			t.Errorf("%s: %v", eventType, err)
		}
	}
}

func ExampleDecode() {
	for _, body := range []string{
		`{"type":"email.bounced","timestamp":"soon","data":{"bounce_class":"changed","recipient":"ana@example.com","new":1}}`,
		`{"type":"email.bounced"}`,
		`{"type":"pigeon.landed","data":{"ring":7}}`,
	} {
		ev, _ := birdevent.Decode([]byte(body))
		switch data := ev.Data.(type) {
		case birdevent.EmailBounced:
			fmt.Printf("a bounce for %q\n", data.Recipient)
		case birdevent.Unknown:
			fmt.Printf("%s is new: %s\n", ev.Type, data)
		}
	}
	// Output:
	// a bounce for "ana@example.com"
	// a bounce for ""
	// pigeon.landed is new: {"ring":7}
}
