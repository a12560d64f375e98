package step

import (
	"net/http"
	"strings"
	"testing"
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
