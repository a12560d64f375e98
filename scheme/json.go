package scheme

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/perch/perch/event"
)

// jsonObject is a JSON object that is decoded one level deep. Its values point into the
// bytes that it was parsed from. A nil jsonObject can be read, and has no fields.
//
// It is used instead of a struct for two reasons: field names must match in
// letter case, and a field of an unexpected type does not affect the others.
type jsonObject map[string]json.RawMessage

// newDecoder returns a decoder that copies nothing, and accepts what package encoding/json accepts.
func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// readValue returns the decoder's next value, as a part of data.
func readValue(decoder *jsontext.Decoder, data []byte) (json.RawMessage, error) {
	value, err := decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(decoder.InputOffset())
	return data[end-len(value) : end : end], nil
}

// kindOf returns the first character of a JSON value, or '0' for any number.
func kindOf(value []byte) jsontext.Kind { return jsontext.Value(value).Kind() }

// parseObject decodes a JSON object. It returns nil if data is anything else. If a
// name is repeated, the last value counts, as it does in expressions.
func parseObject(data []byte) jsonObject {
	object := jsonObject{}
	if !eachField(data, func(name []byte, value json.RawMessage) { object[string(name)] = value }) {
		return nil
	}
	return object
}

// eachField calls visit for each field of a JSON object, and reports whether data is one.
func eachField(data []byte, visit func(name []byte, value json.RawMessage)) bool {
	if kindOf(data) != '{' {
		return false
	}
	decoder := newDecoder(data)
	_, _ = decoder.ReadToken() // This is the opening brace.
	var name []byte
	for decoder.PeekKind() != '}' {
		quoted, err := decoder.ReadValue()
		if err != nil {
			return false
		}
		name, _ = jsontext.AppendUnquote(name[:0], quoted) // The only possible error is invalid UTF-8, which is replaced.
		value, err := readValue(decoder, data)
		if err != nil {
			return false
		}
		visit(name, value)
	}
	return string(bytes.TrimSpace(data[decoder.InputOffset():])) == "}"
}

// parseBody returns the fields of a body that is a JSON object or a form, and otherwise nil.
func parseBody(body []byte) jsonObject {
	body = trimByteOrderMark(body)
	if kind := kindOf(body); kind == '{' || kind == '[' {
		return parseObject(body)
	}
	form := parseObject(event.JSON(body))
	// GitHub and Slack can send a form whose only field is the JSON.
	if payload := form.child("payload"); payload != nil && len(form) == 1 {
		maps.Copy(payload, form)
		return payload
	}
	return form
}

func trimByteOrderMark(body []byte) []byte { return bytes.TrimPrefix(body, []byte("\ufeff")) }

// isArray reports whether a value is a valid JSON array.
func isArray(value []byte) bool { return kindOf(value) == '[' && json.Valid(value) }

// elements yields the elements of a JSON array, and nothing for any other value.
func elements(array []byte) iter.Seq[json.RawMessage] {
	return func(yield func(json.RawMessage) bool) {
		if kindOf(array) != '[' {
			return
		}
		decoder := newDecoder(array)
		_, _ = decoder.ReadToken() // This is the opening bracket.
		for decoder.PeekKind() != ']' {
			element, err := readValue(decoder, array)
			if err != nil || !yield(element) {
				return
			}
		}
	}
}

// textOf returns the content of a JSON string, or the exact text of a number or a boolean.
// Any other value gives "".
func textOf(value json.RawMessage) string {
	switch kindOf(value) {
	case '"':
		// The only possible error is invalid UTF-8, which is replaced.
		unquoted, _ := jsontext.AppendUnquote(nil, value)
		return string(unquoted)
	case '0', 't', 'f':
		return string(value)
	default:
		return ""
	}
}

// unwrap returns the content of a JSON string, which may be JSON itself. It returns any other value unchanged.
func unwrap(value json.RawMessage) json.RawMessage {
	if kindOf(value) == '"' {
		return json.RawMessage(textOf(value))
	}
	return value
}

// member returns the named field of an object, or the element of an array whose index the name is.
func member(container json.RawMessage, name string) json.RawMessage {
	container = unwrap(container)
	if kindOf(container) != '[' {
		return fieldOf(container, name)
	}
	index, err := strconv.Atoi(name)
	if err != nil {
		return nil
	}
	for element := range elements(container) {
		if index == 0 {
			return element
		}
		index--
	}
	return nil
}

// fieldOf is the same as parseObject(data)[name], but makes no map.
func fieldOf(data []byte, name string) (found json.RawMessage) {
	isObject := eachField(data, func(field []byte, value json.RawMessage) {
		if string(field) == name {
			found = value
		}
	})
	if !isObject {
		return nil
	}
	return found
}

// at follows a path of field names and array indexes, also into JSON that is written
// as a string. It returns nil if there is nothing at the path.
func (o jsonObject) at(path ...string) json.RawMessage {
	if len(path) == 0 {
		return nil
	}
	value := o[path[0]]
	for _, name := range path[1:] {
		value = member(value, name)
	}
	return value
}

// child returns the object at a path, or nil if there is none.
func (o jsonObject) child(path ...string) jsonObject { return parseObject(unwrap(o.at(path...))) }

// get returns the [textOf] the value at a path.
func (o jsonObject) get(path ...string) string { return textOf(o.at(path...)) }

// getString returns the value of the named field, or "" if it is not a string.
func (o jsonObject) getString(name string) string {
	if kindOf(o[name]) != '"' {
		return ""
	}
	return o.get(name)
}

// getAll returns the texts in the named field, which holds one value or a list. If the values
// are objects, path leads to the text within each.
func (o jsonObject) getAll(name string, path ...string) []string {
	var texts []string
	add := func(value json.RawMessage) {
		if len(path) > 0 {
			value = parseObject(value).at(path...)
		}
		if text := textOf(value); text != "" {
			texts = append(texts, text)
		}
	}
	add(o[name])
	for element := range elements(o[name]) {
		add(element)
	}
	return texts
}

// with returns a copy of the object that has a value at a path of field names. It creates
// any objects that are missing on the way. An empty path changes nothing.
func (o jsonObject) with(value json.RawMessage, path ...string) jsonObject {
	changed := jsonObject{}
	maps.Copy(changed, o)
	if len(path) > 1 {
		value = o.child(path[0]).with(value, path[1:]...).encode()
	}
	if len(path) > 0 {
		changed[path[0]] = value
	}
	return changed
}

// encode returns the object as JSON. Its names are sorted, and each value keeps its exact bytes.
func (o jsonObject) encode() json.RawMessage {
	var fields [][]byte
	for _, name := range slices.Sorted(maps.Keys(o)) {
		fields = append(fields, slices.Concat(quote(name), []byte(":"), o[name]))
	}
	return slices.Concat([]byte("{"), bytes.Join(fields, []byte(",")), []byte("}"))
}

// quote returns s as a JSON string.
func quote(s string) json.RawMessage {
	quoted, _ := json.Marshal(s) // Any string can be encoded.
	return quoted
}

// arrayOf returns a JSON array with one element.
func arrayOf(element []byte) json.RawMessage { return slices.Concat([]byte("["), element, []byte("]")) }

// canonicalJSON encodes a valid JSON document again with sorted field names and
// no spaces, so that documents which differ only in those ways become equal.
func canonicalJSON(document json.RawMessage) []byte {
	var value any
	_ = json.Unmarshal(document, &value) // The caller has already parsed it.
	encoded, _ := json.Marshal(value)    // A decoded value can always be encoded.
	return encoded
}

// sortedJSON is like [canonicalJSON], but it keeps each number's exact text. It returns anything but JSON unchanged.
func sortedJSON(document []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil || decoder.InputOffset() < int64(len(bytes.TrimSpace(document))) {
		return document
	}
	encoded, _ := json.Marshal(value) // A decoded value can always be encoded.
	return encoded
}
