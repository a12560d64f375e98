package bird_test

import (
	"net/http"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/perch/perch/internal/bird"
)

// FuzzErrorResponse reads any body and headers as Bird's refusal. The error must be one short, printable line.
func FuzzErrorResponse(f *testing.F) {
	f.Add(`{"error":{"code":"E01004","message":"a\nb.","details":[{"param":"to","message":"\u001b"}]}}`, `"sms";r=0;t=30`)
	f.Add("<html>Bad Gateway</html>", "a;r=0;t=9999999, b; r=0; t=1")
	f.Fuzz(func(t *testing.T, body, headerValue string) {
		header := http.Header{"Ratelimit": {headerValue}, "X-Request-Id": {headerValue}}
		refusal := bird.ParseError(http.StatusTooManyRequests, header, []byte(body))
		refusal.RetryAfter = bird.QuotaReset(header)
		if refusal.Status != http.StatusTooManyRequests || refusal.RetryAfter < 0 {
			t.Errorf("got the status %d and a wait of %v", refusal.Status, refusal.RetryAfter)
		}
		line := refusal.Error()
		if len(line) > 1000 || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("the error is %q", line)
		}
	})
}
