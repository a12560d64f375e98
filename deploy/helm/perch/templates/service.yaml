apiVersion: v1
kind: Service
metadata:
  name: {{ include "perch.name" . }}
  labels: {{- include "perch.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "perch.selector" . | nindent 4 }}
    perch/accepting: "true"
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
