package scheme

import (
	"maps"
	"slices"
)

// maxLookups bounds what one event adds to the store.
const maxLookups = 12

// birdLookups lists the addresses, numbers and metadata values in an event.
func birdLookups(body []byte) (values []string) {
	data := parseObject(parseObject(body)["data"])
	add := func(from object, names ...string) {
		for _, name := range names {
			value, isText := from.text(name)
			if raw := from[name]; !isText && len(raw) > 0 && raw[0] >= '0' && raw[0] <= '9' {
				value = string(raw)
			}
			if value != "" && len(values) < maxLookups {
				values = append(values, value)
			}
		}
	}
	// The other party is the sender of an inbound message, and otherwise its addressee.
	party := "to"
	if direction, _ := data.text("direction"); direction == "inbound" || data["text"] != nil {
		party = "from"
	}
	add(data, "recipient", "handle", "domain", party)
	add(parseObject(data[party]), "phone_number", "email")
	metadata := parseObject(data["metadata"])
	add(metadata, slices.Sorted(maps.Keys(metadata))...)
	return values
}
