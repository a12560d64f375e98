package event_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/perch/perch/event"
	_ "github.com/perch/perch/internal/testenv/seeded"
)

func TestWorkflowID(t *testing.T) {
	const digestOfNothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	for _, c := range []struct{ prefix, id, want string }{
		{"", "msg_2KWP", "msg_2KWP"},
		{"shop:", "msg_2KWP", "shop:msg_2KWP"},
		{"", strings.Repeat("a", 200), strings.Repeat("a", 200)},
		{"", "", ":sha256-" + digestOfNothing},
		{"shop:", "", "shop::sha256-" + digestOfNothing},
	} {
		if got := (event.Event{IDPrefix: c.prefix, ID: c.id}).WorkflowID(); got != c.want {
			t.Errorf("prefix %q, id %q: got %q, want %q", c.prefix, c.id, got, c.want)
		}
	}
}

func TestDeliveriesNeverShareAWorkflowID(t *testing.T) {
	prefixes := rapid.SampledFrom([]string{"", "a:", "b:"})
	ids := rapid.OneOf(rapid.String(), rapid.StringMatching(`[ab:]{0,4}`), rapid.StringMatching(`a{199,202}`))
	rapid.Check(t, func(t *rapid.T) {
		a := event.Event{IDPrefix: prefixes.Draw(t, "prefix a"), ID: ids.Draw(t, "id a")}
		// The second id may imitate the first one's workflow id.
		b := event.Event{IDPrefix: prefixes.Draw(t, "prefix b"), ID: rapid.OneOf(ids, rapid.Just(a.WorkflowID())).Draw(t, "id b")}
		if same := a.IDPrefix == b.IDPrefix && a.ID == b.ID; same != (a.WorkflowID() == b.WorkflowID()) {
			t.Fatalf("%q and %q", a.WorkflowID(), b.WorkflowID())
		}
		if id := a.WorkflowID(); len(id) > 255 || strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("Temporal would not take %q", id)
		}
	})
}

func TestAnyIDSurvivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := event.Event{ID: string(rapid.SliceOf(rapid.Byte()).Draw(t, "id"))}
		data, err := json.Marshal(sent)
		if err != nil {
			t.Fatal(err)
		}
		var got event.Event
		if err := json.Unmarshal(data, &got); err != nil || got.ID != sent.ID {
			t.Fatalf("got %q, %v; want %q", got.ID, err, sent.ID)
		}
	})
}

func FuzzWorkflowID(f *testing.F) {
	f.Add("", "msg_1", "shop:", "msg_1")
	f.Add("", "shop:a", "shop:", "a")
	f.Add("a:", "\xff", "a:", "")
	f.Fuzz(func(t *testing.T, prefixA, idA, prefixB, idB string) {
		if event.CheckPrefix(prefixA) != nil || event.CheckPrefix(prefixB) != nil {
			return
		}
		a, b := event.Event{IDPrefix: prefixA, ID: idA}.WorkflowID(), event.Event{IDPrefix: prefixB, ID: idB}.WorkflowID()
		if (a == b) != (prefixA == prefixB && idA == idB) {
			t.Errorf("the ids are %q and %q", a, b)
		}
		if a == "" || len(a) > 261 || strings.ContainsFunc(a, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("Temporal would not take %q", a)
		}
	})
}
