package step

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text/timetext"
)

// FuzzLinkHeader reads any Link header. The next link must be one that the header holds.
func FuzzLinkHeader(f *testing.F) {
	f.Add(`<https://example.com/?a=1,2>; title="a, \"b"; rel="prev next", </last>;rel=last`)
	f.Fuzz(func(t *testing.T, header string) {
		link := findNextLink(http.Header{"Link": {header}})
		if !strings.Contains(header, link) || strings.Contains(link, ">") {
			t.Errorf("got the link %q", link)
		}
	})
}

// FuzzHours reads any text as a step's hours, and as the end of a sleep. From any moment and in
// any zone, the hours must begin within three days, because a change of the clocks may skip them.
func FuzzHours(f *testing.F) {
	f.Add("2:00 – 02:30", "Europe/Berlin", "2026-03-29T00:30:00Z")
	f.Add("21:00-24:00", " Pacific/Apia", "1325239199")
	f.Fuzz(func(t *testing.T, between, zoneName, moment string) {
		now, timeErr := parseWakeTime(moment)
		hours, hoursErr := parseWindow(between)
		zone, zoneErr := loadZone(zoneName)
		if timeErr != nil || hoursErr != nil || zoneErr != nil {
			return
		}
		if _, err := json.Marshal(now); err != nil {
			t.Errorf("the time cannot be stored: %v", err)
		}
		opening := hours.nextOpening(now.In(zone))
		if wait := opening.Sub(now); wait < 0 || wait > 3*timetext.Day {
			t.Errorf("after %v, the hours begin at %v", now, opening)
		}
	})
}

// FuzzMultipart builds a body from any `multipart` and any data from a sender. Go's own reader
// must find a part at each boundary.
func FuzzMultipart(f *testing.F) {
	f.Add(`{"a":[1,"${{ event.data }}"],"b":{"body":"x","filename":"${{ event.data }}"}}`, `"\r\n--\""`)
	f.Add(`{"a":{"body":true,"content_type":"${{ event.data.type }}"}}`, `{"type":"text/plain"}`)
	f.Fuzz(func(t *testing.T, document, data string) {
		if !json.Valid([]byte(document)) {
			return // The document comes from YAML that has been parsed.
		}
		scope := expr.NewScope(event.Event{Body: []byte(`{"data":` + data + `}`)}, plan.Scope{}, nil)
		body, contentType, err := buildMultipart([]byte(document), scope)
		if err != nil {
			return
		}
		_, params, _ := mime.ParseMediaType(contentType)
		reader := multipart.NewReader(bytes.NewReader(body), params["boundary"])
		for range bytes.Count(body, []byte(params["boundary"])) - 1 {
			if _, err := reader.NextRawPart(); err != nil {
				t.Fatalf("a part of %q cannot be read: %v", body, err)
			}
		}
		if _, err := reader.NextRawPart(); err != io.EOF {
			t.Errorf("after the last part of %q: %v", body, err)
		}
	})
}
