{{- define "keelson.endpoints" -}}
args: [endpoints]
clusterRules:
  - apiGroups: [""]
    resources: [services, pods, nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, patch, delete]
  # A slice's owner reference blocks the deletion of its owner.
  - apiGroups: [""]
    resources: [services/finalizers, endpoints/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
{{- end }}

{{- if .Values.endpoints.enabled }}
{{ include "keelson.program" (dict "root" . "program" "endpoints" "elects" true "needs" (include "keelson.endpoints" .)) }}
{{- end }}
