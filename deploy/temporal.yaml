# This is the dynamic config of the Temporal server in docker-compose.yml.

# By default, the server contacts Temporal's makers to check its version.
frontend.enableServerVersionCheck:
  - value: false

# The default limit of 10 workflow listings a second would slow down bulk commands, and
# the timeouts of wait steps.
frontend.namespaceRPS.visibility:
  - value: 200

# Each shard reads its new workflow tasks this many times a second. The default of 20
# would limit how many events of one key can run in a second.
history.transferProcessorMaxPollRPS:
  - value: 100

# A single server gains nothing from more than one partition. The default is four.
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1

# In each destination's queue, the classes and tenants of events take turns.
matching.enableFairness:
  - value: true
