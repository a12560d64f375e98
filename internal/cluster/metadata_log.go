package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	commonpb "go.temporal.io/api/common/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/internal/encryption"
)

// A record is one of these prefixes, followed by a store's id or a key's
// fingerprint. A prefix holds the format version and the kind of record. Nodes
// ignore records that they do not recognise. The prefixes are stored in
// Temporal, so they must never change.
const (
	useStorePrefix = "perch/1 store "
	useKeyPrefix   = "perch/1 key "
	forgetPrefix   = "perch/1 forget "
)

// metadataState is the result of applying every record in order.
type metadataState struct {
	// storeID is empty until a node records its store.
	storeID string
	// currentKey is the fingerprint of the key that encrypts new data, or [encryption.None].
	currentKey string
	// keyReplacedAt maps the fingerprint of each earlier key to when it stopped being the current one.
	keyReplacedAt map[string]time.Time
}

func newMetadataState() metadataState {
	return metadataState{currentKey: encryption.None, keyReplacedAt: map[string]time.Time{}}
}

// apply updates the state with a record that was written at the given time.
func (s *metadataState) apply(record string, at time.Time) {
	if id, ok := strings.CutPrefix(record, useStorePrefix); ok {
		// The first store to be recorded wins, until it is forgotten.
		if s.storeID == "" {
			s.storeID = id
		}
		return
	}
	if fingerprint, ok := strings.CutPrefix(record, useKeyPrefix); ok {
		s.keyReplacedAt[s.currentKey] = at
		s.currentKey = fingerprint
		return
	}
	if id, ok := strings.CutPrefix(record, forgetPrefix); ok {
		s.forget(id)
	}
}

// forget removes the store or key that has this id.
func (s *metadataState) forget(id string) {
	delete(s.keyReplacedAt, id)
	if s.currentKey == id {
		s.currentKey = encryption.None
	}
	if s.storeID == id {
		s.storeID = ""
	}
}

// usedKeys lists the fingerprints of the earlier keys, and then that of the current key.
func (s *metadataState) usedKeys() []string {
	fingerprints := slices.Sorted(maps.Keys(s.keyReplacedAt))
	fingerprints = append(fingerprints, s.currentKey)
	return slices.DeleteFunc(fingerprints, func(fingerprint string) bool { return fingerprint == encryption.None })
}

// workflowID returns the id of the workflow that holds the records. It cannot
// collide with an event's workflow id, which never has text between two colons.
func (m Metadata) workflowID() string { return "perch:charter:" + m.TaskQueue }

// readState reads and applies every record. If the workflow does not exist yet, the state is empty.
func (m Metadata) readState(ctx context.Context) (metadataState, error) {
	state := newMetadataState()
	for entry, err := range historyOf(ctx, m.Client, m.workflowID(), "") {
		if err != nil {
			return state, ignoreNotFound(err)
		}
		// An entry that is not a signal gives an empty record, which apply ignores.
		record := entry.GetWorkflowExecutionSignaledEventAttributes().GetSignalName()
		state.apply(record, entry.GetEventTime().AsTime())
	}
	return state, nil
}

// appendRecord sends a record as a signal, and starts the workflow if it does not exist.
//
// It calls Temporal's API directly, because the SDK would add payloads. Those
// would be encrypted, and a node without the key could then not read the history.
func (m Metadata) appendRecord(ctx context.Context, record string) error {
	// Temporal leaves a workflow that has a namespace division out of ordinary listings.
	division, err := converter.GetDefaultDataConverter().ToPayload("PerchCharter")
	if err != nil {
		return err
	}
	request := &workflowservice.SignalWithStartWorkflowExecutionRequest{
		Namespace:    m.Namespace,
		WorkflowId:   m.workflowID(),
		RequestId:    uuid.NewString(),
		SignalName:   record,
		WorkflowType: &commonpb.WorkflowType{Name: "perch.charter"},
		// No worker polls this task queue.
		TaskQueue: &taskqueuepb.TaskQueue{Name: m.workflowID()},
		SearchAttributes: &commonpb.SearchAttributes{
			IndexedFields: map[string]*commonpb.Payload{"TemporalNamespaceDivision": division},
		},
	}
	_, err = m.Client.WorkflowService().SignalWithStartWorkflowExecution(ctx, request)
	return err
}
