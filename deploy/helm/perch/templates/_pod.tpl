{{/* This is the pod of every role. It takes the chart's "root", a "role" and its "resources". */}}
{{- define "perch.pod" -}}
{{- $values := .root.Values -}}
{{- $receives := ne .role "worker" -}}
metadata:
  labels:
    {{- include "perch.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .role }}
    {{- if $receives }}
    # Remove this label from a pod to take it out of the Service.
    perch/accepting: "true"
    {{- end }}
  {{- with $values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  # Service links would add variables that begin with PERCH_.
  enableServiceLinks: false
  # The hook takes 5 s, requests get 9 s, and attempts 20 s. After an erasure, the databases are written anew too.
  terminationGracePeriodSeconds: 120
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $values.nodeSelector }}
  nodeSelector: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $values.tolerations }}
  tolerations: {{- toYaml . | nindent 4 }}
  {{- end }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "perch.selector" .root | nindent 10 }}
          app.kubernetes.io/component: {{ .role }}
  containers:
    - name: perch
      image: "{{ required "set image.repository" $values.image.repository }}:{{ required "set image.tag" $values.image.tag }}"
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: [serve]
      {{- with $values.secrets.env }}
      envFrom:
        - secretRef: {name: {{ quote . }}}
      {{- end }}
      env: {{- include "perch.env" . | nindent 8 }}
      ports:
        - {name: http, containerPort: 8080}
        - {name: admin, containerPort: 8081}
      # A start can take minutes, if it migrates a large data folder.
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 2
        failureThreshold: 900
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
      {{- if $receives }}
      # Requests still arrive until the Service has noticed that the pod is stopping.
      lifecycle:
        preStop:
          sleep: {seconds: 5}
      {{- end }}
      resources: {{- toYaml .resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: config, mountPath: /config, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- if $values.secrets.files }}
        - {name: secrets, mountPath: /secrets, readOnly: true}
        {{- end }}
        {{- if $receives }}
        - {name: data, mountPath: /data}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ include "perch.name" .root }}}
    - name: tmp
      emptyDir: {}
    {{- with $values.secrets.files }}
    - name: secrets
      secret: {secretName: {{ quote . }}, defaultMode: 288} # 0440
    {{- end }}
{{- end -}}

{{- define "perch.env" -}}
{{- $values := .root.Values -}}
{{- $env := dict "PERCH_ROLE" .role "PERCH_CONFIG" "/config/perch.yaml" "PERCH_LOG_FORMAT" "json" -}}
{{- if ne .role "worker" -}}
  {{- /* The volume's root belongs to root, so Perch makes a folder of its own in it. */ -}}
  {{- $_ := merge $env (dict "PERCH_DATA" "/data/perch" "PERCH_SPOOL" "on") -}}
{{- end -}}
{{- if eq $values.mode "cluster" -}}
  {{- $_ := set $env "PERCH_TEMPORAL" (required "the mode cluster needs temporal.address" $values.temporal.address) -}}
  {{- $_ := set $env "TEMPORAL_NAMESPACE" $values.temporal.namespace -}}
{{- end -}}
{{- if $values.prometheus.enabled -}}
  {{- $_ := set $env "PERCH_ADMIN_LISTEN" ":8081" -}}
{{- end -}}
{{- if eq $values.mode "cluster" -}}
# This is named by itself, so that no pod starts without a store.
- name: PERCH_STORE
  valueFrom:
    secretKeyRef: {name: {{ required "the mode cluster needs secrets.env, with the key PERCH_STORE" $values.secrets.env | quote }}, key: PERCH_STORE}
{{- end }}
{{- range $name, $value := mergeOverwrite $env $values.env }}
- {name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
{{- end }}
{{- end -}}
