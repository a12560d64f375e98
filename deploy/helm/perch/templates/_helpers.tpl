{{/* The name leaves room for a role and for the hash that a StatefulSet adds to its pods' labels. */}}
{{- define "perch.name" -}}
{{- contains "perch" .Release.Name | ternary .Release.Name (print .Release.Name "-perch") | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{- define "perch.selector" -}}
app.kubernetes.io/name: perch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "perch.labels" -}}
{{ include "perch.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{/* This is the role of the pods that accept webhooks. */}}
{{- define "perch.receivingRole" -}}
{{- eq .Values.mode "cluster" | ternary "receiver" "all" -}}
{{- end -}}
