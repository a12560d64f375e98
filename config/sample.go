package config

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/scheme"
)

// Describe gives the event that the receiver would make of a body, verifying nothing.
// The draft's ID and Type stand in for those that a sender puts in headers.
func (s *Source) Describe(draft event.Event) (event.Event, error) {
	describer, ok := s.Scheme.(scheme.Describer)
	if !ok {
		return event.Event{}, fmt.Errorf("the scheme %s cannot read an event from its body alone", s.SchemeName)
	}
	ev, err := describer.Describe(draft.Body)
	if refusal, refused := errors.AsType[*scheme.Refusal](err); refused {
		err = errors.New(refusal.Message)
	}
	ev.ID, ev.Type, ev.Source, ev.IDPrefix = cmp.Or(ev.ID, draft.ID), cmp.Or(ev.Type, draft.Type), s.Name, s.IDPrefix
	return ev, err
}

// Sample makes up a body with the draft's ID, Type and Time. Samples with the
// same serial number are about the same message.
func (s *Source) Sample(draft event.Event, serial int64) ([]byte, error) {
	body, err := bird.Sample(draft.Type, serial, draft.Time)
	if s.SchemeName == "bird" || s.SchemeName == "standard" && err == nil {
		return body, err
	}
	imitator, ok := s.Scheme.(scheme.Imitator)
	if !ok {
		return nil, fmt.Errorf("the scheme %s has no samples; give a whole body", s.SchemeName)
	}
	draft.Resource = fmt.Sprint(serial)
	return imitator.Sample(draft), nil
}
