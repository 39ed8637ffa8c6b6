{{- define "keelson.replicate" -}}
{{- $builtIn := dict "secrets" "secrets" "configmaps" "configmaps" "serviceaccounts" "service-accounts" "roles.rbac.authorization.k8s.io" "roles" "rolebindings.rbac.authorization.k8s.io" "role-bindings" }}
{{- $others := .kinds }}
args:
  - replicate
  {{- range $kind, $flag := $builtIn }}
  - --replicate-{{ $flag }}={{ has $kind $.kinds }}
  {{- $others = without $others $kind }}
  {{- end }}
  {{- with $others }}
  - --replicate-resources={{ join "," . }}
  {{- end }}
  {{- range .sourceNamespaces }}
  - {{ print "--source-namespaces=" . | toJson }}
  {{- end }}
clusterRules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- include "keelson.rulesFor" (dict "kinds" .kinds "verbs" "get, list, watch, create, patch, delete") | indent 2 }}
{{- end }}

{{- if .Values.replicate.enabled }}
{{ include "keelson.program" (dict "root" . "program" "replicate" "elects" true "needs" (include "keelson.replicate" .Values.replicate)) }}
{{- end }}
