package eventfile

import (
	"bytes"
	"encoding/json"
	"testing"
)

// FuzzParse reads any text as a file of events. Each event that it finds must survive an export.
func FuzzParse(f *testing.F) {
	f.Add(`{"type":"email.delivered"}` + "\r\n\r\n" + `[{"a":1}]`)
	f.Add(`{"perch_export":2,"id":"a","source":"s","body_base64":"/w==","headers":{"a":"b"}}`)
	f.Fuzz(func(t *testing.T, source string) {
		events, err := parse("events.jsonl", source)
		if err != nil {
			return
		}
		for _, ev := range events {
			exported, _ := json.Marshal(RecordOf(ev))
			again, err := parse("export.jsonl", string(exported))
			if err != nil || len(again) != 1 || !bytes.Equal(again[0].Body, ev.Body) {
				t.Errorf("%s was read as %+v, %v", exported, again, err)
			}
		}
	})
}
