package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/perch/perch/receiver"
	"github.com/perch/perch/scheme"
)

// reservedPaths are served by Perch itself on the public port.
var reservedPaths = []string{"/healthz", "/readyz"}

// loadLayout checks the keys that say where a source's values are, and which headers it keeps.
func (l *loader) loadLayout(path string, section sourceSection) scheme.Layout {
	for i, place := range section.Type {
		l.Check(fmt.Sprintf("%s.type[%d]", path, i), scheme.CheckPlace(place))
	}
	for i, place := range section.ID {
		l.Check(fmt.Sprintf("%s.id[%d]", path, i), scheme.CheckPlace(place))
	}
	for _, place := range slices.Concat(section.Type, section.ID) {
		if isCredentialPlace(place, section) {
			l.Errorf(path, "%s holds the secret, so it cannot be an event's id or type, which are stored", place)
		}
	}
	if l.Has(path + ".split") {
		l.Check(path+".split", scheme.CheckSplit(section.Split))
	}
	for i, pattern := range section.KeepHeaders {
		l.Check(fmt.Sprintf("%s.keep_headers[%d]", path, i), scheme.CheckKeptHeader(pattern))
	}
	layout := scheme.Layout{
		Type:        section.Type,
		ID:          section.ID,
		Split:       section.Split,
		KeepHeaders: section.KeepHeaders,
		KeepQuery:   section.KeepQuery,
	}
	if section.Split != "" {
		layout.ID = section.idPlaces()
	}
	return layout
}

// idPlaces returns the places of an event's id that the source's `id` or `hmac.id` gives.
func (s sourceSection) idPlaces() []string {
	if len(s.ID) == 0 && s.HMAC != nil && s.HMAC.ID != "" {
		return []string{s.HMAC.ID}
	}
	return s.ID
}

func isCredentialPlace(place string, section sourceSection) bool {
	credentials := []string{
		section.Token, "header:" + section.Header, "header:Authorization", "header:Cookie",
		"header:X-Gitlab-Token", "header:X-Telegram-Bot-Api-Secret-Token",
	}
	return slices.ContainsFunc(credentials, func(credential string) bool { return strings.EqualFold(place, credential) })
}

// warnIfEventsMayMerge warns if a source's settings cannot tell a sender's distinct events from its retries.
func (l *loader) warnIfEventsMayMerge(path string, section sourceSection) {
	idPlaces := section.idPlaces()
	isInBody := func(place string) bool { return strings.HasPrefix(place, "body:") }
	isCustom := section.Scheme == "hmac" || section.Scheme == "token"

	var warning string
	switch {
	case section.Split != "" && !slices.ContainsFunc(idPlaces, isInBody):
		warning = "no `id` is read from the elements, so each is known only by its request and position: " +
			"a retry that is batched differently is handled again, and a request that looks like an earlier one is dropped"
	case isCustom && len(idPlaces) == 0:
		warning = "there is no `id`, so two events that have the same body and type may count as one; " +
			"set `id` to the places that make an event unique"
	case section.IDFromBody:
		warning = "with `id_from_body`, two events that have the same body count as one"
	default:
		return
	}
	l.warnf(path, "%s", warning)
}

// checkPaths checks that each source's own path is valid, and belongs to nothing else.
func (l *loader) checkPaths(sections map[string]sourceSection) {
	owners := map[string]string{}
	for name := range sections {
		owners["/webhooks/"+name] = name
	}
	for _, name := range inFileOrder(l, "sources", sections) {
		key := "sources." + name + ".path"
		if !l.Has(key) {
			continue
		}
		l.Check(key, receiver.CheckPath(sections[name].Path))
		served := strings.TrimSuffix(sections[name].Path, "/")
		if slices.Contains(reservedPaths, served) {
			l.Errorf(key, "Perch itself serves this path")
		}
		if owner := cmp.Or(owners[served], name); owner != name {
			l.Errorf(key, "the source %q has this path", owner)
		}
		owners[served] = name
	}
}
