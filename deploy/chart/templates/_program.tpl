{{/*
All the objects that every program has. It takes a dictionary:

  root      the chart's context
  program   its key in the values
  needs     YAML with its args and clusterRules; optionally rules for its namespace, volumes,
            volumeMounts, annotations, and waitsForEndpoints to serve on while callers move away
  elects    whether its replicas choose a leader

Names do not hold the release's: a cluster has room for one of each program.
*/}}
{{- define "keelson.program" -}}
{{- $values := deepCopy (get .root.Values .program) }}
{{- range $key, $value := .root.Values.defaults }}
{{- if not (hasKey $values $key) }}{{ $_ := set $values $key $value }}{{ end }}
{{- end }}
{{- $needs := fromYaml .needs }}
{{- with $needs.Error }}{{ fail . }}{{ end }}
{{- $program := dict "root" .root "name" (print "keelson-" .program) "values" $values "needs" $needs "elects" .elects }}
{{ include "keelson.account" $program }}
{{ include "keelson.workload" $program }}
{{- end }}

{{- define "keelson.labels" -}}
app.kubernetes.io/name: {{ .name }}
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/part-of: keelson
{{- end }}

{{- define "keelson.clusterMetadata" -}}
name: {{ .name }}
labels: {{- include "keelson.labels" . | nindent 2 }}
{{- end }}

{{- define "keelson.metadata" -}}
namespace: {{ .root.Release.Namespace | quote }}
{{ include "keelson.clusterMetadata" . }}
{{- end }}

{{/* The Service of a program that serves HTTPS. It takes root, name and type. */}}
{{- define "keelson.service" -}}
---
apiVersion: v1
kind: Service
metadata: {{- include "keelson.metadata" . | nindent 2 }}
spec:
  type: {{ .type }}
  selector: {{- include "keelson.labels" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
{{- end }}
