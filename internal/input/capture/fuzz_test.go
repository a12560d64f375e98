package capture

import (
	"strings"
	"testing"
)

// FuzzParse reads any text as a saved request. Blank lines before it must change nothing.
func FuzzParse(f *testing.F) {
	f.Add("POST /webhooks/bird?a=b HTTP/1.1\r\nWebhook-Id: a\r\nContent-Length: 2\r\n\r\n{}\r\n")
	f.Add("Transfer-Encoding: chunked\nContent-Encoding: gzip\n\n2\r\n{}\r\n0\r\n\r\n")
	f.Fuzz(func(t *testing.T, saved string) {
		request, err := Parse(saved)
		padded, paddedErr := Parse("\r\n\n" + saved)
		if (err == nil) != (paddedErr == nil) || string(request.Body) != string(padded.Body) {
			t.Errorf("blank lines changed %q, %v to %q, %v", request.Body, err, padded.Body, paddedErr)
		}
		if len(request.Body) > len(saved) || strings.ContainsAny(request.Method, " \n") {
			t.Errorf("got %+v", request)
		}
	})
}
