# A running Perch reloads this file when Kubernetes updates it, so a change restarts no pod.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "perch.name" . }}
  labels: {{- include "perch.labels" . | nindent 4 }}
data:
  perch.yaml: {{ required "give the config with --set-file config=perch.yaml" .Values.config | quote }}
