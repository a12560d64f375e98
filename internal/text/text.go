// Package text prepares words for people: it makes a sender's text safe to
// print, finds the name that a typo was meant to be, and reads durations and
// text files.
package text

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// MaxKey is the size in bytes of a search attribute or a resource key.
// PostgreSQL's visibility columns hold 255.
const MaxKey = 200

// Clean returns s as one printable line of at most limit bytes. Line breaks
// and tabs become spaces, and other control characters become U+FFFD.
func Clean(s string, limit int) string {
	const ellipsis = "…"
	s = strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\r', r == '\t':
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		}
		return r
	}, s[:min(len(s), limit+1)])
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}

// Key is [Clean] for identifiers: different inputs stay different. A clean
// input of at most [MaxKey] bytes is returned as it is.
func Key(s string) string {
	if Clean(s, MaxKey) == s {
		return s
	}
	sum := sha256.Sum256([]byte(s))
	return fmt.Sprintf("%s~%x", Clean(s, MaxKey-33), sum[:16])
}

// Hint says what the unknown name may have meant, as the tail of a message:
// the nearest valid name or, failing that, a short list of them.
func Hint(name string, valid []string) string {
	if len(valid) == 0 {
		return ""
	}
	valid = slices.Sorted(slices.Values(valid))
	distance := func(s string) int {
		return levenshtein.ComputeDistance(strings.ToLower(Clean(name, MaxKey)), strings.ToLower(s))
	}
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
	switch {
	case distance(nearest) <= max(2, len(nearest)/3):
		return fmt.Sprintf("; did you mean %q?", nearest)
	case len(valid) <= 16:
		return "; choose from " + strings.Join(valid, ", ")
	}
	return fmt.Sprintf("; the nearest is %q", nearest)
}

// Match reports whether s fits a pattern in which * stands for any text.
func Match(pattern, s string) bool {
	pieces := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(s, pieces[0])
	if len(pieces) == 1 {
		return ok && rest == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, piece)
		}
	}
	return ok && strings.HasSuffix(rest, pieces[len(pieces)-1])
}

// MatchAny reports whether s fits any of the patterns. See [Match].
func MatchAny(patterns []string, s string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, s) })
}

// Lines is [Clean] for text of any length that keeps its line breaks.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Clean(line, 4*len(line))
	}
	return strings.Join(lines, "\n")
}
