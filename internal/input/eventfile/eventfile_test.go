package eventfile

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/perch/perch/event"
	_ "github.com/perch/perch/internal/testenv/seeded"
)

func TestBodiesKeepTheirBytesWithAnySpaceBetweenThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want, got []string
		source := ""
		for _, fields := range rapid.SliceOfN(rapid.MapOf(rapid.String(), rapid.Int64()), 1, 5).Draw(t, "events") {
			body, _ := json.MarshalIndent(fields, "", " ")
			want = append(want, string(body))
			source += rapid.StringMatching(`[ \t\r\n]{0,3}`).Draw(t, "space") + string(body)
		}
		events, err := parse("f", source)
		for _, ev := range events {
			got = append(got, string(ev.Body))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestAnInvalidFileReturnsNoEventsAndNamesTheLine(t *testing.T) {
	for source, want := range map[string]string{
		"{}\r\n\r\n{oops}\r\n":  "f:3: ",
		"{}\n{":                 "f:2: ",
		"\n":                    "f holds no event",
		`{"perch_export":3}`:    "f:1: ",
		`{"perch_export":"1"}`:  "f:1: ",
		`{"perch_export":null}`: "f:1: ",
	} {
		events, err := parse("f", source)
		if events != nil || err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: %v, %v", source, events, err)
		}
	}
}

func TestAnArrayIsSplitOnlyIfItHoldsExportedEvents(t *testing.T) {
	got, err := parse("f", `[{"perch_export":2,"id":"a","body":"1"}, {"perch_export":2,"id":"b","body":"2"}] [{},{}]`)
	want := []event.Event{{ID: "a", Body: []byte("1")}, {ID: "b", Body: []byte("2")}, {Body: []byte("[{},{}]")}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v", got, err)
	}
}

// Each format of an export has a fixture, which is never changed.
func TestEveryFormatOfAnExportIsRead(t *testing.T) {
	first := event.Event{ID: "w1", Source: "shop", Type: "products/delete", Body: []byte(`{"id":1}`)}
	second := first
	second.ContentType = "application/json"
	second.Query = "tenant=a"
	second.Headers = map[string]string{"x-shopify-shop-domain": "example.myshopify.com"}
	for name, want := range map[string]event.Event{"format-1.jsonl": first, "format-2.jsonl": second} {
		got, err := Read("testdata/" + name)
		if err != nil || !reflect.DeepEqual(got, []event.Event{want}) {
			t.Errorf("%s: got %+v and %v", name, got, err)
		}
	}
}
