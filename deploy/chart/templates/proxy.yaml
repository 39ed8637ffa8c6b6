{{- define "keelson.proxy" -}}
args:
  - proxy
  - --tls-cert-file=/etc/keelson/tls/tls.crt
  - --tls-private-key-file=/etc/keelson/tls/tls.key
  - --shutdown-delay-duration=5s
  {{- with .cache }}
  - --cache={{ join "," . }}
  {{- end }}
  {{- if .membersSecret }}
  - --member-contexts=/etc/keelson/members/kubeconfig
  {{- end }}
  {{- if .clientCAConfigMap }}
  - --client-ca-file=/etc/keelson/clients/ca.crt
  {{- end }}
  {{- if .localAuthorization }}
  - --authorization-mode=Node,RBAC
  {{- end }}
  {{- if .auditPolicy }}
  - --audit-policy-file=/etc/keelson/audit/policy.yaml
  - --audit-log-path=-
  {{- end }}
clusterRules:
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas, prioritylevelconfigurations]
    verbs: [list, watch]
  {{- if .localAuthorization }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings, roles, rolebindings]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To tell a custom resource, which may be cached, from one of an aggregated server.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  {{- include "keelson.rulesFor" (dict "kinds" .cache "verbs" "list, watch") | indent 2 }}
  {{- if .clientCAConfigMap }}
  # A caller's certificate cannot be passed on, as a token can.
  - apiGroups: [""]
    resources: [users, groups, serviceaccounts]
    verbs: [impersonate]
  - apiGroups: [authentication.k8s.io]
    resources: ["*"]
    verbs: [impersonate]
  {{- end }}
volumes:
  - name: tls
    secret: {secretName: {{ required "set proxy.tlsSecret to a Secret with tls.crt and tls.key" .tlsSecret | quote }}}
  {{- with .membersSecret }}
  - name: members
    secret: {secretName: {{ quote . }}}
  {{- end }}
  {{- with .clientCAConfigMap }}
  - name: clients
    configMap: {name: {{ quote . }}}
  {{- end }}
  {{- if .auditPolicy }}
  - name: audit
    configMap: {name: keelson-proxy}
  {{- end }}
volumeMounts:
  - {name: tls, mountPath: /etc/keelson/tls, readOnly: true}
  {{- if .membersSecret }}
  - {name: members, mountPath: /etc/keelson/members, readOnly: true}
  {{- end }}
  {{- if .clientCAConfigMap }}
  - {name: clients, mountPath: /etc/keelson/clients, readOnly: true}
  {{- end }}
  {{- if .auditPolicy }}
  - {name: audit, mountPath: /etc/keelson/audit, readOnly: true}
# The policy is read once, so a new one needs new Pods.
annotations:
  keelson.dev/audit-policy: {{ toJson .auditPolicy | sha256sum | quote }}
  {{- end }}
{{- end }}

{{- if .Values.proxy.enabled }}
{{- $own := dict "root" . "name" "keelson-proxy" "type" .Values.proxy.serviceType }}
{{ include "keelson.program" (dict "root" . "program" "proxy" "needs" (include "keelson.proxy" .Values.proxy)) }}
{{ include "keelson.service" $own }}
{{- with .Values.proxy.auditPolicy }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "keelson.metadata" $own | nindent 2 }}
data:
  policy.yaml: {{ merge (dict "apiVersion" "audit.k8s.io/v1" "kind" "Policy") . | toYaml | toJson }}
{{- end }}
{{- end }}
