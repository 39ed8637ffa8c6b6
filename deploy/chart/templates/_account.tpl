{{/* A rule for each of `kinds`, such as deployments.apps, that allows `verbs`. */}}
{{- define "keelson.rulesFor" -}}
{{- range .kinds }}
{{- $parts := splitList "." . }}
- apiGroups: [{{ rest $parts | join "." | quote }}]
  resources: [{{ first $parts | quote }}]
  verbs: [{{ $.verbs }}]
{{- end }}
{{- end }}

{{/* Binds the program's account to `role`, which is a Role or ClusterRole as `kind` says. */}}
{{- define "keelson.binding" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ .role }}
  {{- if eq .kind "Role" }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "keelson.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .role }}}
subjects:
  - {kind: ServiceAccount, name: {{ .name }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{- define "keelson.account" -}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "keelson.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "keelson.clusterMetadata" . | nindent 2 }}
rules: {{- concat .needs.clusterRules .values.extraRules | toYaml | nindent 2 }}
{{ include "keelson.binding" (dict "root" .root "name" .name "kind" "ClusterRole" "role" .name) }}
{{- if .elects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "keelson.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ .name }}]
    verbs: [get, update]
  {{- with .needs.rules }}{{ toYaml . | nindent 2 }}{{ end }}
{{ include "keelson.binding" (dict "root" .root "name" .name "kind" "Role" "role" .name) }}
{{- end }}
{{- end }}
