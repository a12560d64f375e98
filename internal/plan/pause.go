package plan

import "time"

// A destination is paused for as long as a workflow of this type runs for it.
const (
	WorkflowPause  = "perch.pause"
	ActivityPaused = "perch.paused"
)

// MetricHandlerFailures counts, by the tag "handler", each time that one fails.
const MetricHandlerFailures = "perch_handler_failures"

// PauseQuestion asks how long the destination with this task queue has been paused.
type PauseQuestion struct {
	Queue string    `json:"queue"`
	Since time.Time `json:"since"`
}

// PauseAnswer answers a [PauseQuestion].
type PauseAnswer struct {
	Total Duration `json:"total,omitempty"`
	// Still says that the pause has not ended.
	Still bool `json:"still,omitempty"`
}
