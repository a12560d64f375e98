# Temporal's dynamic config, for docker-compose.yml.

# By default the server reports to Temporal's makers.
frontend.enableServerVersionCheck:
  - value: false

# The default of 10 listings a second would slow bulk commands and timeouts.
frontend.namespaceRPS.visibility:
  - value: 200

# With the default of four partitions, a backlog can stand still for a minute while
# workers wait for tasks. One server gains nothing from more than one.
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1
