{{- if .Values.prometheus.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "perch.name" . }}
  labels: {{- merge (include "perch.labels" . | fromYaml) .Values.prometheus.labels | toYaml | nindent 4 }}
spec:
  # The rules expect the job to be named "perch".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "perch.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: admin
      path: /metrics
      authorization:
        credentials:
          name: {{ required "prometheus.enabled needs secrets.env, with the key PERCH_ADMIN_TOKEN" .Values.secrets.env | quote }}
          key: PERCH_ADMIN_TOKEN
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "perch.name" . }}
  labels: {{- merge (include "perch.labels" . | fromYaml) .Values.prometheus.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "prometheus-rules.yaml" | nindent 2 }}
{{- end }}
