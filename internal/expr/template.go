package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

const opening, closing = "${{", "}}"

// IsTemplate reports whether s holds an expression.
func IsTemplate(s string) bool { return strings.Contains(s, opening) }

// part is a piece of a template: fixed text, or the source of an expression.
type part struct {
	text         string
	isExpression bool
}

type template []part

func parseTemplate(s string) (template, error) {
	var t template
	for {
		before, rest, found := strings.Cut(s, opening)
		if before != "" {
			t = append(t, part{text: before})
		}
		if !found {
			return t, nil
		}
		end := endOfExpression(rest)
		if end < 0 {
			return nil, errors.New("a ${{ has no }} to close it")
		}
		t = append(t, part{text: strings.TrimSpace(rest[:end]), isExpression: true})
		s = rest[end+len(closing):]
	}
}

// endOfExpression finds the first }} that is in no string or map literal.
func endOfExpression(s string) int {
	var quote byte
	depth := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"', c == '\'':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(s[i:], closing):
			return i
		}
	}
	return -1
}

// alone returns the expression if the template is nothing else, give or take
// the space that YAML's block styles add.
func (t template) alone() (source string, ok bool) {
	for _, p := range t {
		switch {
		case p.isExpression && !ok:
			source, ok = p.text, true
		case p.isExpression, strings.TrimSpace(p.text) != "":
			return "", false
		}
	}
	return source, ok
}

// Fixed returns the template with each expression replaced by a placeholder.
func Fixed(source, placeholder string) string {
	t, _ := parseTemplate(source)
	var fixed strings.Builder
	for _, p := range t {
		if p.isExpression {
			p.text = placeholder
		}
		fixed.WriteString(p.text)
	}
	return fixed.String()
}

// mapStrings rewrites each string value in a JSON document, keeping all else
// as it is. Where replace gives nil, an object's member is left out, and an
// array's element becomes null.
func mapStrings(document json.RawMessage, replace func(string) (json.RawMessage, error)) (json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	first, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	if s, isString := first.(string); isString {
		return replace(s)
	}
	bracket, isContainer := first.(json.Delim)
	if !isContainer {
		return document, nil
	}

	var members [][]byte
	for decoder.More() {
		var prefix []byte
		if bracket == '{' {
			key, err := decoder.Token()
			if err != nil {
				return nil, err
			}
			prefix = append(quoteJSON(key.(string)), ':')
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		switch value, err = mapStrings(value, replace); {
		case err != nil:
			return nil, err
		case value != nil:
			members = append(members, append(prefix, value...))
		case bracket == '[':
			members = append(members, []byte("null"))
		}
	}
	return enclose(bracket.String()[0], members), nil
}

func enclose(bracket byte, members [][]byte) []byte {
	joined := append([]byte{bracket}, bytes.Join(members, []byte(","))...)
	if bracket == '{' {
		return append(joined, '}')
	}
	return append(joined, ']')
}
