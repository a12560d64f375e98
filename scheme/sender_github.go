package scheme

import (
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text/timetext"
)

// gitHub signs only the body, and never retries. An event's type is
// GitHub's event name followed by any action, as in "issues.opened".
var gitHub = preset{
	Kind: Kind{
		ChosenSecrets: true,
		MaxBody:       25 << 20,
		RetriesFor:    NoRetries,
		RepeatsFor:    7 * timetext.Day,
		ExampleType:   "issues.opened",
		Settings:      []string{"id_from_body"},
	},
	auth:      newHubAuth,
	configure: idFromBody,
	format: format{
		Traits:    Traits{Headers: []string{"X-GitHub-*"}},
		id:        locations{"header:X-GitHub-Delivery"},
		eventType: locations{"header:X-GitHub-Event", "body:action"},
		adjust: func(ev *event.Event, m message) {
			if m.header.Get("X-GitHub-Event") == "" {
				ev.Type = "" // An action alone is not a type.
			}
		},
		samples: []sample{
			{"issues.*", `{"action":"$action","issue":{"number":1,"title":"The cart is empty"},` + gitHubCommon},
			{"issue_comment.*", `{"action":"$action","issue":{"number":1},"comment":{"id":1,"body":"Hello"},` + gitHubCommon},
			{"pull_request.*", `{"action":"$action","number":2,"pull_request":{"number":2,"title":"Fix the cart"},` + gitHubCommon},
			{"push", `{"ref":"refs/heads/main","created":false,"deleted":false,"commits":[],` + gitHubCommon},
			{"ping", `{"zen":"Keep it logically awesome.","hook_id":1,` + gitHubCommon},
		},
	},
}

const gitHubCommon = `"repository":{"full_name":"example/shop"},"sender":{"login":"example"}}`
