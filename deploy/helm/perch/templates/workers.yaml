{{- if eq .Values.mode "cluster" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "perch.name" . }}-worker
  labels: {{- include "perch.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.workers.replicas }}
  selector:
    matchLabels:
      {{- include "perch.selector" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template: {{- include "perch.pod" (dict "root" . "role" "worker" "resources" .Values.workers.resources) | nindent 4 }}
{{- end }}
