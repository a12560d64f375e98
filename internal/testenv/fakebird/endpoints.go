package fakebird

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

// Endpoint is one of the workspace's.
type Endpoint struct {
	ID     string   `json:"id"`
	URL    string   `json:"url"`
	Events []string `json:"events"`
	Status string   `json:"status"`
	// Secrets all sign. The newest is last.
	Secrets  []string  `json:"-"`
	Attempts []Attempt `json:"-"`
}

// Edit reads or changes the first endpoint.
func (b *Bird) Edit(edit func(*Endpoint)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit(b.endpoints[0])
}

// Endpoint is a copy of the first endpoint.
func (b *Bird) Endpoint() (copied Endpoint) {
	b.Edit(func(e *Endpoint) { copied = *e })
	return copied
}

// Add makes an endpoint as the dashboard would.
func (b *Bird) Add(url, secret string, events ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endpoints = append(b.endpoints, &Endpoint{ID: b.newID("whk"), URL: url, Events: events, Status: "active", Secrets: []string{secret}})
}

// list gives one endpoint a page, whatever the limit.
func (b *Bird) list(w http.ResponseWriter, r request) {
	page := struct {
		Data []*Endpoint `json:"data"`
		Next *string     `json:"next_cursor"`
	}{}
	rest := b.endpoints[1+slices.IndexFunc(b.endpoints, func(e *Endpoint) bool { return e.ID == r.URL.Query().Get("starting_after") }):]
	if page.Data = rest[:min(1, len(rest))]; len(rest) > 1 {
		page.Next = &rest[0].ID
	}
	reply(w, http.StatusOK, page)
}

func validEvents(events []string) bool {
	return len(events) > 0 && len(events) <= 100 && !strings.Contains(strings.Join(events, ""), "*")
}

func newSecret() string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()[:24]))
}

func (b *Bird) create(w http.ResponseWriter, r request) {
	asked, ok := decode[struct {
		URL    string
		Events []string
	}](w, r)
	if ok && !validEvents(asked.Events) {
		invalid(w)
	} else if ok {
		e := &Endpoint{ID: b.newID("whk"), URL: asked.URL, Events: asked.Events, Status: "active", Secrets: []string{newSecret()}}
		b.endpoints = append(b.endpoints, e)
		reply(w, http.StatusCreated, struct {
			*Endpoint
			Secret string `json:"secret"`
		}{e, e.Secrets[0]})
	}
}

func (b *Bird) update(w http.ResponseWriter, r request) {
	asked, ok := decode[struct {
		Events []string
		Status string
	}](w, r)
	if !ok {
		return
	}
	if asked.Events != nil && !validEvents(asked.Events) {
		invalid(w)
		return
	}
	if asked.Events != nil {
		r.endpoint.Events = asked.Events
	}
	if asked.Status == "paused" || asked.Status == "active" && r.endpoint.Status == "paused" {
		r.endpoint.Status = asked.Status
	}
	reply(w, http.StatusOK, r.endpoint)
}

func (b *Bird) rotate(w http.ResponseWriter, r request) {
	if len(r.endpoint.Secrets) == 5 {
		Refuse(w, http.StatusConflict, "E00004", "WebhookTooManySecrets")
		return
	}
	secret := newSecret()
	r.endpoint.Secrets = append(r.endpoint.Secrets, secret)
	reply(w, http.StatusOK, map[string]string{"secret": secret})
}
