// Package cluster reads and writes the state that all the nodes of a task queue
// share through Temporal.
//
// # Cluster metadata
//
// [Metadata] records which store the nodes use, and which encryption keys their
// data needs. A node checks its own settings against it before it takes work.
//
// The metadata is kept in a workflow that no worker runs. Each record is the name
// of a signal sent to that workflow. Its history is therefore a log that every
// node reads in the same order, and reading it needs no encryption key.
//
// # Pauses
//
// A destination is paused while its pause workflow is running. [SetPaused] starts
// or terminates that workflow, and [ReadPauses] returns the current pause and the
// recent ones.
//
// # Queues that have work
//
// A [Reminder] says when a destination's queue that is not always polled has work.
// [OpenWorkflows] and [PendingSteps] find the steps that have no reminder.
//
// # The runs of events
//
// [ReadEvent] returns the event that a workflow was started with. [PlanReset] and [Abandon] resume or
// end a run that cannot go on, and [FindEarlierResult] and [FindPartResult] tell its successor what it had done.
package cluster
