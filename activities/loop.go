package activities

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
)

// maxItemInBlock is the size above which an item is stored by itself, and so stays out of workflow history.
const maxItemInBlock = 16 << 10

// makeBatches divides a loop's list into batches, and moves it to the store unless it is small.
func (a *Activities) makeBatches(ctx context.Context, task plan.Task, list json.RawMessage) (batches []plan.Batch, err error) {
	elements, err := step.SplitList(list)
	if err == nil && !task.StoreOutput && len(list) > plan.MaxOutputBytes {
		err = errors.New("the list is too large: without a store, " + plan.OutputBudgetMessage)
	}
	if err != nil {
		return nil, Permanent(fmt.Errorf("for_each: %w", err))
	}

	items := make([]plan.Item, len(elements))
	for i, element := range elements {
		items[i].Index = i
		if items[i].Value, err = a.storeIfOver(ctx, task, element, maxItemInBlock); err != nil {
			return nil, err
		}
	}
	blocks := plan.SplitIntoBlocks(items)
	for _, block := range blocks {
		var batch plan.Batch
		for _, item := range block.Elements {
			batch.Indexes = append(batch.Indexes, item.Index)
		}
		if batch.Items, err = a.storeIfOver(ctx, task, block.JSON, maxOutputInHistory); err != nil {
			return nil, err
		}
		batches = append(batches, batch)
	}
	return batches, nil
}

// saveBlock is the activity [plan.ActivitySaveBlock].
func (a *Activities) saveBlock(ctx context.Context, request plan.BlockRequest, _ converter.RawValue) (plan.Value, error) {
	stopHeartbeat := startHeartbeat(ctx)
	defer stopHeartbeat()
	stored, err := a.putValue(ctx, request.Block.JSON)
	return plan.Value{Stored: stored, NestedBytes: request.Block.NestedBytes}, a.internalError(ctx, request.Event, err)
}

// loadBlock is the activity [plan.ActivityLoadBlock].
func (a *Activities) loadBlock(ctx context.Context, request plan.BlockRequest, _ converter.RawValue) (plan.Value, error) {
	stopHeartbeat := startHeartbeat(ctx)
	defer stopHeartbeat()
	block, err := a.loadValue(ctx, request.Block)
	return plan.Value{JSON: block}, a.internalError(ctx, request.Event, err)
}

// recallPart is the activity [plan.ActivityRecallPart].
func (a *Activities) recallPart(ctx context.Context, request plan.PartRequest, _ converter.RawValue) (*plan.LoopResult, error) {
	stopHeartbeat := startHeartbeat(ctx)
	defer stopHeartbeat()
	result, err := cluster.FindPartResult(ctx, a.currentRun(ctx), request.WorkflowID)
	return result, a.internalError(ctx, request.Event, err)
}
