package glob_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/perch/perch/internal/text/glob"
)

// FuzzMatch compares a pattern with the regular expression that means the same.
func FuzzMatch(f *testing.F) {
	f.Add("email.*ed*d", "email.delivered")
	f.Fuzz(func(t *testing.T, pattern, s string) {
		expression, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		if err != nil || !utf8.ValidString(s) {
			return
		}
		if got := glob.Match(pattern, s); got != expression.MatchString(s) {
			t.Errorf("Match(%q, %q) is %t", pattern, s, got)
		}
	})
}
