# Temporal's dynamic config, for docker-compose.yml.

# By default the server reports to Temporal's makers.
frontend.enableServerVersionCheck:
  - value: false

# The default of 10 listings a second would slow bulk commands and timeouts.
frontend.namespaceRPS.visibility:
  - value: 200
