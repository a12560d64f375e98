package scheme

import (
	"net/http"
	"strings"
)

// place says where a request has a value: "header:NAME", "header:NAME:KEY" for one
// in a list such as "t=1,v1=ab", or "body:a.b" for a member of the JSON or the form.
type place string

func (p place) header() (name, key string, ok bool) {
	rest, ok := strings.CutPrefix(string(p), "header:")
	name, key, _ = strings.Cut(rest, ":")
	return strings.TrimSpace(name), strings.TrimSpace(key), ok && strings.TrimSpace(name) != ""
}

func (p place) path() []string {
	if path, ok := strings.CutPrefix(string(p), "body:"); ok && strings.TrimSpace(path) != "" {
		return strings.Split(strings.TrimSpace(path), ".")
	}
	return nil
}

// all gives each value that the headers have in this place.
func (p place) all(from http.Header) (values []string) {
	name, key, _ := p.header()
	if key == "" {
		return from.Values(name)
	}
	for item := range strings.FieldsFuncSeq(from.Get(name), func(r rune) bool { return r == ',' || r == ';' || r == ' ' }) {
		if value, ok := strings.CutPrefix(item, key+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

// get gives the first value, or "".
func (p place) get(header http.Header, body object) string {
	if _, _, ok := p.header(); ok {
		return append(p.all(header), "")[0]
	}
	return body.at(p.path()...)
}

// set does nothing unless the place is a header.
func (p place) set(header http.Header, value string) {
	switch name, key, ok := p.header(); {
	case !ok, value == "":
	case key == "":
		header.Set(name, value)
	default:
		header.Set(name, strings.TrimPrefix(header.Get(name)+","+key+"="+value, ","))
	}
}
