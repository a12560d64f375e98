package scheme

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/internal/text/address"
)

const (
	// maxAddresses and maxMetadata limit how many search values one event adds to the store.
	maxAddresses = 100
	maxMetadata  = 12
)

// subject is the email, text message or other thing that an event is about.
type subject struct {
	// key identifies the thing. It is empty if the event does not.
	key string
	// isEmail is true for an email or one of its recipients. A recipient's key starts with its email's.
	isEmail bool
	// isText is true for a text message, and isPerNumber says that its key is shared by several numbers.
	isText, isPerNumber bool
	status              string
	lifecycle           Lifecycle
	// addresses holds the other parties' addresses or numbers, normalized.
	addresses []string
	// metadata holds the values that the user attached to the message. It may be nil.
	metadata jsonObject
}

// normalizeAll returns the distinct addresses and numbers in what a sender wrote, up to maxAddresses.
func normalizeAll(written ...string) []string {
	var all []string
	for _, list := range written {
		for _, normalized := range address.List(list) {
			if len(all) == maxAddresses {
				return all
			}
			if !slices.Contains(all, normalized) {
				all = append(all, normalized)
			}
		}
	}
	return all
}

// resourceKey returns the key of the event's resource. An event that names an address but no
// message is a resource of its own, so that a search for the address finds it.
func (s subject) resourceKey(body []byte) string {
	if s.key == "" && len(s.addresses) > 0 {
		return "event-" + digestID(body)
	}
	return text.Key(s.key)
}

// lookups returns the addresses, and then the metadata's values in the order of their names.
func (s subject) lookups() []string {
	values := slices.Clone(s.addresses)
	for _, name := range slices.Sorted(maps.Keys(s.metadata)) {
		value := s.metadata.get(name)
		isFlag := kindOf(s.metadata[name]) == 't' || kindOf(s.metadata[name]) == 'f'
		if value != "" && !isFlag && len(values) < len(s.addresses)+maxMetadata {
			values = append(values, value)
		}
	}
	return values
}

// trackingSender is the scheme of a sender whose events are about messages. It is a [Tracker].
type trackingSender struct{ *sender }

// Track implements [Tracker].
func (t trackingSender) Track(ev event.Event) Change {
	// A source may have changed the event's type, so the sender's own is read again.
	m := newMessage(Request{}, ev.Body)
	about := t.subject(cmp.Or(t.readType(m, ev.Body), ev.Type), m.fields)
	change := Change{Status: about.status, Lifecycle: about.lifecycle, Lookups: about.lookups()}
	if about.isEmail {
		change.Parent = parentEmailKey(ev.Resource)
	}
	if change.Outbound = about.outbound(); change.Outbound != nil {
		change.Outbound.Reason = cmp.Or(t.failureReason.get(m)...)
	}
	return change
}

// outbound returns nil unless the event gives the status of a message that was sent.
func (s subject) outbound() *Outbound {
	if s.key == "" || s.status == "" || s.status == "received" || !s.isEmail && !s.isText {
		return nil
	}
	d := &Outbound{Channel: ChannelText, Message: text.Key(s.key), Lifecycle: s.lifecycle}
	only := Recipient{Address: cmp.Or(s.addresses...)}
	if s.isEmail {
		d.Channel = ChannelEmail
		d.Lifecycle = emailLifecycle
		d.Message, only.Part, _ = strings.Cut(d.Message, "/")
	}
	if only.Part != "" || s.isText && !s.isPerNumber {
		d.Recipients = []Recipient{only}
		return d
	}
	for _, written := range s.addresses {
		_, part, _ := strings.Cut(emailKey(d.Message, written), "/")
		d.Recipients = append(d.Recipients, Recipient{Part: part, Address: written})
	}
	return d
}

// Summarize implements [Tracker]. Only an email has parts.
func (trackingSender) Summarize(own string, parts map[string]int) string {
	return summarizeEmail(own, parts)
}
