package scheme

import (
	"maps"
	"slices"
)

// maxLookups bounds what one event adds to the store.
const maxLookups = 12

// lookups lists the given addresses and numbers, and then the metadata's values.
func lookups(metadata object, values ...string) []string {
	for _, name := range slices.Sorted(maps.Keys(metadata)) {
		values = append(values, metadata.at(name))
	}
	values = slices.DeleteFunc(values, func(value string) bool { return value == "" })
	return values[:min(len(values), maxLookups)]
}

func birdLookups(body []byte) []string {
	data := parseObject(parseObject(body)["data"])
	// The other party is the sender of an inbound message, and otherwise its addressee.
	party := "to"
	if data.at("direction") == "inbound" || data["text"] != nil {
		party = "from"
	}
	return lookups(parseObject(data["metadata"]),
		data.at("recipient"), data.at("handle"), data.at("domain"), data.at(party), data.at(party, "phone_number"), data.at(party, "email"))
}
