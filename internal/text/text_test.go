package text_test

import (
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	_ "github.com/perch/perch/internal/testenv/seeded"
	"github.com/perch/perch/internal/text"
)

var anyBytes = rapid.OneOf(rapid.String(), rapid.StringN(150, 300, -1), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))

func TestCleanIsPrintableAndBounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(3, 300).Draw(t, "limit")
		got := text.Clean(anyBytes.Draw(t, "s"), limit)
		if len(got) > limit || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestKeysStayDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anyBytes.Draw(t, "s")
		a, b := text.Key(s+"\x00"), text.Key(s+"\x01")
		if a == b || len(a) > text.MaxKey || text.Key(a) != a {
			t.Fatalf("got %q and %q", a, b)
		}
	})
}

func TestHint(t *testing.T) {
	valid := []string{"billing", "orders"}
	for name, want := range map[string]string{"billng": `; did you mean "billing"?`, "warehouse": "; choose from billing, orders"} {
		if got := text.Hint(name, valid); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for s, want := range map[string]time.Duration{"30d": 720 * time.Hour, "1d12h": 36 * time.Hour, " 15m ": 15 * time.Minute} {
		if got, err := text.ParseDuration(s); got != want || err != nil {
			t.Errorf("%q: got %v, %v", s, got, err)
		}
	}
	for _, s := range []string{"", "d", "5", "-1s", "1d-1h", "1.5d", "9999d2562047h"} {
		if got, err := text.ParseDuration(s); err == nil {
			t.Errorf("%q: got %v, want an error", s, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		d := time.Duration(rapid.IntRange(0, 5000).Draw(t, "n")) * rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour}).Draw(t, "unit")
		if got, err := text.ParseDuration(text.Duration(d)); got != d || err != nil {
			t.Fatalf("%q: got %v, %v", text.Duration(d), got, err)
		}
	})
}

func TestMatchAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, s := rapid.StringMatching(`[ab.*]{0,5}`).Draw(t, "pattern"), rapid.StringMatching(`[ab./]{0,5}`).Draw(t, "s")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(s)
		if got := text.Match(pattern, s); got != want {
			t.Fatalf("got %v", got)
		}
	})
}
