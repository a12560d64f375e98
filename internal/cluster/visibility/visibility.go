// Package visibility builds queries for Temporal's visibility index, which serves
// workflow listings, and reads search attributes from their results.
package visibility

import (
	"context"
	"iter"
	"strings"

	commonpb "go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/perch/perch/internal/encryption"
)

var escaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// Quote returns s as a string literal of Temporal's query language.
func Quote(s string) string { return "'" + escaper.Replace(s) + "'" }

// OneOf returns the condition that an attribute has one of the values. There must be at least one.
func OneOf(attribute string, values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = Quote(value)
	}
	return attribute + " IN (" + strings.Join(quoted, ", ") + ")"
}

// Attribute returns the value of a search attribute. It returns the zero value if
// the attribute is missing or cannot be decoded.
func Attribute[T any](attributes *commonpb.SearchAttributes, key temporal.SearchAttributeKey) (value T) {
	if payload := attributes.GetIndexedFields()[key.GetName()]; payload != nil {
		_ = converter.GetDefaultDataConverter().FromPayload(payload, &value)
	}
	return value
}

// AboutResource returns a query condition that matches the workflows whose event
// is about a resource or one of its parts.
func AboutResource(resource string) string {
	isResource := "PerchResource = " + Quote(resource)
	isPart := "PerchResource STARTS_WITH " + Quote(resource+"/")
	// The other two tests imply this one. It is here because an index can serve it.
	hasPrefix := "PerchResource STARTS_WITH " + Quote(resource)
	return hasPrefix + " AND (" + isResource + " OR " + isPart + ")"
}

// Lister is the part of a Temporal client that lists workflows.
type Lister interface {
	ListWorkflow(context.Context, *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error)
}

// List yields every workflow that a query selects. An error ends the sequence.
func List(ctx context.Context, lister Lister, query string, pageSize int32) iter.Seq2[*workflowpb.WorkflowExecutionInfo, error] {
	// The memo of someone else's workflow may need a key that this process does not have.
	ctx = encryption.WithoutEncryption(ctx)
	return func(yield func(*workflowpb.WorkflowExecutionInfo, error) bool) {
		request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: pageSize}
		for {
			page, err := lister.ListWorkflow(ctx, request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, run := range page.GetExecutions() {
				if !yield(run, nil) {
					return
				}
			}
			request.NextPageToken = page.GetNextPageToken()
			if len(request.NextPageToken) == 0 {
				return
			}
		}
	}
}
