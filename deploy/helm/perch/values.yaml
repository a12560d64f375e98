# docs/kubernetes.md explains these values.

# "embedded" is one pod that has Temporal and the store inside.
# "cluster" is receivers and workers on your own Temporal and PostgreSQL.
mode: embedded

# No image is published. Build one with "make dist-all", and push it to your registry.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# This is the text of perch.yaml. Pass a file with --set-file config=perch.yaml.
config: ""

# The chart holds no secret. These values name Secrets that you create.
secrets:
  # Each key of this Secret is a file, which the config reads as file:/secrets/KEY.
  files: ""
  # Each key of this Secret is a variable, such as PERCH_STORE, PERCH_ADMIN_TOKEN or PERCH_ENCRYPTION_KEY.
  env: ""

# These are further variables, such as PERCH_RETENTION or TEMPORAL_TLS_SERVER_CA_CERT_PATH.
env: {}

# The mode "cluster" needs these.
temporal:
  address: ""
  namespace: perch

# The mode "embedded" uses this section.
embedded:
  storage: {size: 50Gi, className: ""}
  resources:
    requests: {cpu: "1", memory: 1Gi}

# The mode "cluster" uses these two.
receivers:
  replicas: 2
  storage: {size: 5Gi, className: ""}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
workers:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}

service:
  type: ClusterIP
  port: 80
  annotations: {}

# This adds a PodMonitor and Perch's alert rules for the Prometheus Operator.
# It needs PERCH_ADMIN_TOKEN in the Secret that secrets.env names.
prometheus:
  enabled: false
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
