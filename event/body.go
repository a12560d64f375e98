package event

import (
	"bytes"
	"encoding/json"
	"net/url"
)

// ContentType is the media type of a body: JSON, a form, or else plain text. It
// goes by the bytes alone, because no sender signs its Content-Type header.
func ContentType(body []byte) string {
	switch {
	case json.Valid(body):
		return "application/json"
	case formOf(body) != nil:
		return "application/x-www-form-urlencoded"
	}
	return "text/plain"
}

// JSON is a body as expressions see it. A form is an object of its fields, in which
// a repeated one is a list. Any other text but JSON is a string.
func JSON(body []byte) json.RawMessage {
	if json.Valid(body) {
		return body
	}
	form := formOf(body)
	if form == nil {
		return encode(string(body))
	}
	fields := map[string]json.RawMessage{}
	for name, values := range form {
		if fields[name] = encode(values[0]); len(values) > 1 {
			fields[name] = encode(values)
		}
	}
	return encode(fields)
}

func formOf(body []byte) url.Values {
	if !bytes.Contains(body, []byte("=")) || bytes.ContainsAny(bytes.TrimSpace(body), " \t\r\n\"<{") {
		return nil
	}
	form, err := url.ParseQuery(string(bytes.TrimSpace(body)))
	if err != nil {
		return nil
	}
	return form
}

func encode[T string | []string | map[string]json.RawMessage](value T) json.RawMessage {
	encoded, _ := json.Marshal(value) // these types always can be
	return encoded
}
