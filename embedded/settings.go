package embedded

import (
	"time"

	"go.temporal.io/server/common/dynamicconfig"
)

// settings fit the server to one process on one machine.
func settings() dynamicconfig.StaticClient {
	return dynamicconfig.StaticClient{
		// By default the server reports to Temporal's makers.
		dynamicconfig.EnableServerVersionCheck.Key(): false,

		// Partitions spread a queue over machines; on one they only add hops.
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,

		// The default of 10 listings a second protects a shared cluster.
		dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 1000,

		// The defaults would hold a whole backlog in memory.
		dynamicconfig.HistoryCacheHostLevelMaxSize.Key():     2000,
		dynamicconfig.EventsHostLevelCacheMaxSizeBytes.Key(): 16 << 20,

		// A queue keeps finished tasks until its next checkpoint, and walks them
		// all for each new one. At the default of 30 s that takes a fifth of the CPU.
		dynamicconfig.TransferProcessorUpdateAckInterval.Key():   2 * time.Second,
		dynamicconfig.VisibilityProcessorUpdateAckInterval.Key(): 2 * time.Second,
		dynamicconfig.TimerProcessorUpdateAckInterval.Key():      2 * time.Second,

		// This only counts bytes, and visits every payload to do it.
		dynamicconfig.ExternalPayloadsEnabled.Key(): false,

		// There is no other node to drain to.
		dynamicconfig.FrontendShutdownDrainDuration.Key(): time.Duration(0),
	}
}
