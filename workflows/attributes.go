package workflows

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/perch/perch/internal/plan"
)

// RegisterSearchAttributes adds the search attributes that Perch's workflows
// set, without which every start fails. Call it once at start-up. If the client
// may not add them, the error gives the command for someone who may.
func RegisterSearchAttributes(ctx context.Context, c client.Client, namespace string) error {
	missing := map[string]enumspb.IndexedValueType{}
	var flags []string
	for _, key := range plan.Attributes {
		if err := probe(ctx, c, namespace, key.GetName()); err != nil && !isUnknown(err) {
			return fmt.Errorf("checking search attributes: %w", err)
		} else if err != nil {
			missing[key.GetName()] = key.GetValueType()
			flags = append(flags, fmt.Sprintf("--name %s --type %s", key.GetName(), key.GetValueType()))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	_, err := c.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: missing})
	if _, raced := errors.AsType[*serviceerror.AlreadyExists](err); err != nil && !raced {
		return fmt.Errorf("adding search attributes: %w; add them with: temporal operator search-attribute create --namespace %s %s",
			err, namespace, strings.Join(flags, " "))
	}
	// The server caches a namespace's attributes for some seconds.
	for name := range missing {
		for probe(ctx, c, namespace, name) != nil {
			select {
			case <-ctx.Done():
				return fmt.Errorf("waiting for Temporal to take up search attribute %s: %w", name, ctx.Err())
			case <-time.After(250 * time.Millisecond):
			}
		}
	}
	return nil
}

// probe asks for an attribute by way of a query, which unlike the operator service is
// open to every client.
func probe(ctx context.Context, c client.Client, namespace, name string) error {
	_, err := c.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
		Namespace: namespace,
		Query:     "WorkflowId = 'none' AND " + name + " IS NOT NULL",
	})
	return err
}

func isUnknown(err error) bool {
	_, invalid := errors.AsType[*serviceerror.InvalidArgument](err)
	return invalid
}
