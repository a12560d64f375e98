package embedded

import (
	"net"
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/primitives"
)

// staticConfig describes a Temporal cluster that consists of this one process.
func staticConfig(ports *reservedPorts, dbs *databases) *config.Config {
	services := map[string]config.Service{}
	for name, listener := range ports.services() {
		address := listener.Addr().(*net.TCPAddr)
		services[string(name)] = config.Service{
			RPC: config.RPC{GRPCPort: address.Port, BindOnIP: address.IP.String()},
		}
	}
	frontend := ports.frontend.Addr().String()
	return &config.Config{
		Global: config.Global{Membership: config.Membership{BroadcastAddress: "127.0.0.1"}},
		Persistence: config.Persistence{
			DefaultStore:    "main",
			VisibilityStore: "visibility",
			// The number of shards can never change for an existing data folder.
			NumHistoryShards: 1,
			DataStores: map[string]config.DataStore{
				"main":       {SQL: dbs.main.config},
				"visibility": {SQL: dbs.visibility.config},
			},
		},
		PublicClient: config.PublicClient{HostPort: frontend},
		Services:     services,
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend},
			},
		},
	}
}

// staticHosts gives the services each other's addresses, so that they need not discover them.
func staticHosts(ports *reservedPorts) map[primitives.ServiceName]static.Hosts {
	hosts := map[primitives.ServiceName]static.Hosts{}
	for name, listener := range ports.services() {
		hosts[name] = static.SingleLocalHost(listener.Addr().String())
	}
	return hosts
}

// dynamicConfig tunes the server for one process on one machine.
func dynamicConfig() dynamicconfig.StaticClient {
	return dynamicconfig.StaticClient{
		// By default the server contacts Temporal Technologies to check its version.
		dynamicconfig.EnableServerVersionCheck.Key(): false,

		// Partitions spread a task queue over several machines. On one machine they only add hops.
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,

		// In each queue, the classes and tenants of events take turns.
		dynamicconfig.MatchingEnableFairness.Key(): true,

		// By default a shard makes one write at a time. Writes that overlap can share a commit.
		dynamicconfig.ShardIOConcurrency.Key(): 32,

		// The index is not told of a workflow's start if that has closed by then. So in a burst, larger
		// and fewer updates save about a tenth of the processor. A single event is still listed at once.
		dynamicconfig.VisibilityProcessorMaxPollRPS.Key(): 4,
		dynamicconfig.VisibilityTaskBatchSize.Key():       1000,

		// Free the memory of an unused queue sooner. The time must be longer than any long poll.
		dynamicconfig.MatchingMaxTaskQueueIdleTime.Key():       70 * time.Second,
		dynamicconfig.MatchingGetUserDataLongPollTimeout.Key(): 30 * time.Second,

		// The default limit of 10 listings a second is meant to protect a shared cluster.
		dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 1000,

		// With the default cache size, a whole backlog would stay in memory.
		dynamicconfig.HistoryCacheHostLevelMaxSize.Key(): 2000,

		// Each internal queue keeps its finished tasks until the next checkpoint, and scans
		// them all for every new task. At the default of 30 s, that takes a fifth of the CPU.
		dynamicconfig.TransferProcessorUpdateAckInterval.Key():   2 * time.Second,
		dynamicconfig.VisibilityProcessorUpdateAckInterval.Key(): 2 * time.Second,
		dynamicconfig.TimerProcessorUpdateAckInterval.Key():      2 * time.Second,

		// New workflow tasks are read this many times a second. The default of 20 would also limit the events of one key.
		dynamicconfig.TransferProcessorMaxPollRPS.Key(): 100,

		// This feature only counts bytes, and it visits every payload to do so.
		dynamicconfig.ExternalPayloadsEnabled.Key(): false,

		// Shutdown need not wait for traffic to move, because there is no other node.
		dynamicconfig.FrontendShutdownDrainDuration.Key(): time.Duration(0),
	}
}
