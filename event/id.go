package event

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

const maxPlainID = 200

// WorkflowID is the id of the event's workflow, and so the key by which
// Temporal recognises a duplicate: the source's prefix, then the delivery id.
//
// A delivery id that is empty, is over 200 bytes, or holds a colon or anything
// but printable ASCII is replaced by ":sha256-" and its digest. Temporal
// refuses or rewrites some of those, and a colon could pass for a prefix.
func (e Event) WorkflowID() string {
	unusual := func(r rune) bool { return r < ' ' || r > '~' || r == ':' }
	if e.ID == "" || len(e.ID) > maxPlainID || strings.ContainsFunc(e.ID, unusual) {
		return fmt.Sprintf("%s:sha256-%x", e.IDPrefix, sha256.Sum256([]byte(e.ID)))
	}
	return e.IDPrefix + e.ID
}

var validPrefix = regexp.MustCompile(`^([A-Za-z0-9_.-]{1,60}:)?$`)

// CheckPrefix reports whether prefix can be a source's id prefix. With exactly
// one colon, at the end, no prefix and id can spell another prefix and id.
func CheckPrefix(prefix string) error {
	if !validPrefix.MatchString(prefix) {
		return fmt.Errorf("the id prefix %q must be up to 60 letters, digits, dots, dashes or underscores, then a colon", prefix)
	}
	return nil
}
