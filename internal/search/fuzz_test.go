package search

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text/address"
)

// FuzzSearch looks for any value in any body. An erasure must find an address that stands
// alone in a body, whatever else is there.
func FuzzSearch(f *testing.F) {
	f.Add(`{"to":"\"Ana, B\" <ANA@example.com>, b@example.com","data":"{\"a\":[1e9]}"}`, "ana@example.com")
	f.Add("From=whatsapp%3A%2B12025550123&a=%", "+1 (202) 555-0123")
	known, _ := NewMatcher("ana@example.com")
	f.Fuzz(func(t *testing.T, body, typed string) {
		ev := event.Event{Body: []byte(body), Query: body}
		if slices.Contains(slices.Concat(Terms(ev), Addresses(ev), Query(typed), address.List(typed)), "") {
			t.Error("a term is empty")
		}
		if matcher, err := NewMatcher(typed); err == nil && matcher.InContent(ev.Body) && !matcher.InEvent(ev) {
			t.Errorf("%q is in the body, but not in its event", typed)
		}
		beside, _ := json.Marshal([]string{body, "ana@example.com"})
		if !known.InContent(beside) {
			t.Errorf("the address was not found in %s", beside)
		}
	})
}
