{{- define "keelson.image" -}}
{{- $repository := required "set image.repository: docs/installing.md says how to build the image" .Values.image.repository }}
{{- if .Values.image.digest }}{{ $repository }}@{{ .Values.image.digest }}
{{- else }}{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{- define "keelson.container" -}}
{{- $values := .values -}}
{{- $host := trimAll "[]" $values.bindAddress -}}
{{- if contains ":" $host }}{{ $host = printf "[%s]" $host }}{{ end -}}
name: keelson
image: {{ include "keelson.image" .root | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
args:
  {{- toYaml .needs.args | nindent 2 }}
  {{- if .elects }}
  - --leader-elect
  {{- end }}
  {{- with $values.port }}
  - "--listen={{ $host }}:{{ . }}"
  {{- end }}
  - "--status-addr={{ $host }}:{{ $values.statusPort }}"
  - --log-level={{ $values.logLevel }}
  - --log-format={{ $values.logFormat }}
  {{- with $values.extraArgs }}{{ toYaml . | nindent 2 }}{{ end }}
{{- with $values.extraEnv }}
env: {{- toYaml . | nindent 2 }}
{{- end }}
ports:
  - {name: status, containerPort: {{ $values.statusPort }}}
  {{- with $values.port }}
  - {name: https, containerPort: {{ . }}}
  {{- end }}
livenessProbe:
  httpGet: {path: /healthz, port: status}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: status}
  periodSeconds: 5
  timeoutSeconds: 5
{{- if and .needs.waitsForEndpoints (semverCompare ">=1.30.0-0" .root.Capabilities.KubeVersion.Version) }}
lifecycle:
  preStop:
    sleep: {seconds: 5}
{{- end }}
resources: {{- toYaml $values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- with concat (.needs.volumeMounts | default list) $values.extraVolumeMounts }}
volumeMounts: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "keelson.workload" -}}
{{- $values := .values -}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "keelson.metadata" . | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  {{- if $values.hostNetwork }}
  # A new Pod may need the old one's ports.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "keelson.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "keelson.labels" . | fromYaml) $values.podLabels | toYaml | nindent 8 }}
      {{- with merge (dict) (.needs.annotations | default dict) $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        {{- /* OpenShift gives each namespace a range of users, and refuses any other. */}}
        {{- if not (or .root.Values.openshift (.root.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
        runAsUser: 65532
        runAsGroup: 65532
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - {{- include "keelson.container" . | nindent 10 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "keelson.labels" . | nindent 14 }}
      {{- if $values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .root.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with concat (.needs.volumes | default list) $values.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- if gt (int $values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "keelson.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "keelson.labels" . | nindent 6 }}
{{- end }}
{{- if .root.Values.monitoring.serviceMonitor }}
---
# Apart from the program's own Service, which may be open to the outside.
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}-metrics
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "keelson.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector: {{- include "keelson.labels" . | nindent 4 }}
  ports:
    - {name: status, port: {{ $values.statusPort }}, targetPort: status}
{{- end }}
{{- end }}
