package config

import (
	"slices"
	"strings"
)

// WorkflowNeed says for which events a handler needs a workflow, even if their source has bulk.
type WorkflowNeed struct {
	// Reason completes a sentence about the handler, as in "it has `once`". It is empty if the handler needs none.
	Reason string
	// IsConditional says that only the events which meet the handler's `if` need one.
	IsConditional bool
}

// WorkflowNeed says whether the handler keeps the events that it matches from being recorded in bulk.
func (h *Handler) WorkflowNeed() WorkflowNeed {
	switch {
	case h.choiceReadsResource:
		return WorkflowNeed{Reason: "reads `resource` in its condition or its keys"}
	case !h.isGrouping():
		return WorkflowNeed{Reason: "has no batch, debounce or threshold", IsConditional: h.If != ""}
	case h.Once != "":
		return WorkflowNeed{Reason: "has `once`", IsConditional: h.If != ""}
	}
	return WorkflowNeed{}
}

// BulkNotes names, in a sentence each, the handlers that still need a workflow for each event of a source with bulk.
func (c *Config) BulkNotes() (notes []string) {
	for _, name := range names(c.Sources) {
		for _, h := range c.Handlers {
			need := h.WorkflowNeed()
			if !c.Sources[name].Bulk || need.Reason == "" || len(h.Sources) > 0 && !slices.Contains(h.Sources, name) {
				continue
			}
			events := "each " + strings.Join(h.On, " or ") + " event"
			if need.IsConditional {
				events += " that meets its condition"
			}
			notes = append(notes, "the source "+name+" has bulk, but the handler "+h.Name+" needs a workflow for "+events+", because it "+need.Reason)
		}
	}
	return notes
}
