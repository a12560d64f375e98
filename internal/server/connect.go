package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/internal/text/timetext"
	"github.com/perch/perch/workflows"
)

// safeRetention is longer than Bird's retries and replays, which span about 4.4 days.
const safeRetention = 7 * timetext.Day

// unavailableError says that Temporal or the store did not respond, and may do so later.
type unavailableError struct{ error }

func isUnavailable(err error) bool {
	_, ok := errors.AsType[unavailableError](err)
	return ok
}

// connect prepares Temporal and starts the worker. If Temporal or the store is
// unavailable, the node starts all the same, and keeps trying in the background.
func (n *Node) connect(ctx context.Context) error {
	err := n.tryToConnect(ctx)
	if err != nil && !isUnavailable(err) {
		return err
	}
	if !n.connected.Load() {
		n.log.Warn("Temporal does not answer; waiting for it", "address", n.info.TemporalAddress, "error", err)
	}
	if err != nil {
		n.runInBackground(n.keepTryingToConnect)
	}
	n.runInBackground(n.keepCheckingClusterStore)
	return nil
}

func (n *Node) keepTryingToConnect(ctx context.Context) {
	for idle.For(ctx, time.Second) {
		err := n.tryToConnect(ctx)
		if err == nil {
			n.log.Info("connected")
			return
		}
		if !isUnavailable(err) && ctx.Err() == nil {
			n.fail(err)
			return
		}
	}
}

// tryToConnect gets as far as it can. The node accepts events once Temporal responds,
// and takes work once the store does too.
func (n *Node) tryToConnect(ctx context.Context) error {
	if !n.connected.Load() {
		if err := n.prepareNamespace(ctx); err != nil {
			return err
		}
		n.connected.Store(true)
	}
	if err := n.checkClusterStore(ctx); err != nil || n.worker == nil {
		return err
	}
	return n.worker.Start()
}

// prepareNamespace checks the namespace, adds Perch's search attributes to it, and checks the encryption keys.
func (n *Node) prepareNamespace(ctx context.Context) error {
	retention, err := n.namespaceRetention(ctx)
	if err != nil {
		return err
	}
	if retention < safeRetention {
		n.log.Warn("the namespace's retention is under 7 days: a duplicate that comes after it is handled again",
			"retention", timetext.FormatDuration(retention))
	}

	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if err := n.checkClientNamespace(ctx); err != nil {
		return err
	}
	if err := workflows.RegisterSearchAttributes(ctx, n.client, n.info.Namespace); err != nil {
		_, unavailable := errors.AsType[*serviceerror.Unavailable](err)
		// The namespace exists, but a new one takes a moment to reach the server's cache.
		_, notCachedYet := errors.AsType[*serviceerror.NamespaceNotFound](err)
		if unavailable || notCachedYet || ctx.Err() != nil {
			return unavailableError{err}
		}
		return err
	}
	return n.checkClusterKeys(ctx, retention)
}

// namespaceRetention returns how long Temporal keeps a finished workflow.
func (n *Node) namespaceRetention(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	namespace := n.info.Namespace
	described, err := n.client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: namespace})
	_, missing := errors.AsType[*serviceerror.NamespaceNotFound](err)
	_, denied := errors.AsType[*serviceerror.PermissionDenied](err)
	switch {
	case missing:
		return 0, fmt.Errorf("there is no namespace %[1]q in Temporal; create it with: "+
			"temporal operator namespace create --namespace %[1]s --retention 30d", namespace)
	case denied:
		return 0, fmt.Errorf("access to Temporal's namespace %q was refused; "+
			"check TEMPORAL_NAMESPACE and TEMPORAL_API_KEY: %w", namespace, err)
	case err != nil:
		return 0, unavailableError{err}
	}
	return described.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration(), nil
}

// checkClientNamespace fails if the caller's own client is for another namespace than the options name.
func (n *Node) checkClientNamespace(ctx context.Context) error {
	if n.opts.Client == nil {
		return nil
	}
	// The SDK writes the client's namespace into a request that names none. The count does not matter.
	request := &workflowservice.CountWorkflowExecutionsRequest{Query: "WorkflowId = 'none'"}
	_, _ = n.client.CountWorkflow(ctx, request)
	if actual := request.GetNamespace(); actual != "" && actual != n.info.Namespace {
		return configErrorf("the Temporal client is for the namespace %q; set Options.Temporal.Namespace to that", actual)
	}
	return nil
}
