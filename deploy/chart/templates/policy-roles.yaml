{{- if .Values.policy.enabled }}
{{- $values := .Values.policy }}
{{- $own := dict "root" . "name" "keelson-policy" "kind" "ClusterRole" }}
---
# Rights that were granted to Kyverno's controllers go on working.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-policy-granted
  labels: {{- include "keelson.labels" $own | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    {{- range list "admission" "background" "reports" "cleanup" }}
    - matchLabels: {rbac.kyverno.io/aggregate-to-{{ . }}-controller: "true"}
    {{- if $values.kyvernoPartOf }}
    - matchLabels:
        app.kubernetes.io/component: {{ . }}-controller
        app.kubernetes.io/part-of: {{ quote $values.kyvernoPartOf }}
    {{- end }}
    {{- end }}
{{ include "keelson.binding" (merge (dict "role" "keelson-policy-granted") $own) }}
{{- if $values.view }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-policy-view
  labels: {{- include "keelson.labels" $own | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
  - {kind: ServiceAccount, name: keelson-policy, namespace: {{ quote .Release.Namespace }}}
{{- end }}
{{- $classic := "[policies, cleanuppolicies]" }}
{{- $cel := "[namespacedvalidatingpolicies, namespacedmutatingpolicies, namespacedgeneratingpolicies, namespaceddeletingpolicies]" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-policy-tenant-view
  labels:
    {{- include "keelson.labels" $own | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [kyverno.io], resources: {{ $classic }}, verbs: [get, list, watch]}
  - {apiGroups: [policies.kyverno.io], resources: {{ $cel }}, verbs: [get, list, watch]}
  - {apiGroups: [wgpolicyk8s.io], resources: [policyreports, clusterpolicyreports], verbs: [get, list, watch]}
  - {apiGroups: [openreports.io], resources: [reports, clusterreports], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-policy-tenant-edit
  labels:
    {{- include "keelson.labels" $own | nindent 4 }}
    {{- if ternary $values.adminsWritePolicies $values.kyvernoCompat (kindIs "bool" $values.adminsWritePolicies) }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
  - {apiGroups: [kyverno.io], resources: {{ $classic }}, verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [policies.kyverno.io], resources: {{ $cel }}, verbs: [get, list, watch, create, update, patch, delete]}
{{- end }}
