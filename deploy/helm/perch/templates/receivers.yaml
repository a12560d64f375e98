{{- $isCluster := eq .Values.mode "cluster" }}
{{- $role := include "perch.receivingRole" . }}
{{- $settings := $isCluster | ternary .Values.receivers .Values.embedded }}
# These pods accept webhooks. Each keeps its name and its volume, and so its spool.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "perch.name" . }}{{ if $isCluster }}-receiver{{ end }}
  labels: {{- include "perch.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "perch.name" . }}
  replicas: {{ $isCluster | ternary .Values.receivers.replicas 1 }}
  # One receiver that is not ready must not keep the others from starting.
  podManagementPolicy: Parallel
  # A volume may hold acknowledged events, so nothing deletes it.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels:
      {{- include "perch.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template: {{- include "perch.pod" (dict "root" . "role" $role "resources" $settings.resources) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $settings.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $settings.storage.size }}}
