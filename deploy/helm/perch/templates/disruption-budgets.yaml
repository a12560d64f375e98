{{- /* The mode "embedded" has no budget, because one for a single pod would either allow everything or block every drain of its node. */}}
{{- if eq .Values.mode "cluster" }}
{{- range $role := list "receiver" "worker" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "perch.name" $ }}-{{ $role }}
  labels: {{- include "perch.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "perch.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
{{- end }}
{{- end }}
