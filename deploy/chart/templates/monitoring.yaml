{{- $monitoring := .Values.monitoring }}
{{- $labels := merge (include "keelson.labels" (dict "root" . "name" "keelson") | fromYaml) $monitoring.labels }}
{{- $metadata := dict "name" (print .Release.Name "-monitoring") "namespace" .Release.Namespace "labels" $labels }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
      app.kubernetes.io/part-of: keelson
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: status, path: /metrics}
{{- end }}

{{- if $monitoring.alerts }}
{{- $jobs := list }}
{{- range list "replicate" "policy" "proxy" "endpoints" }}
{{- if (get $.Values .).enabled }}{{ $jobs = append $jobs (print "keelson-" .) }}{{ end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    - name: keelson
      rules:
        {{- range $jobs }}
        - alert: KeelsonDown
          expr: absent(up{job="{{ . }}"} == 1)
          for: 5m
          labels: {severity: critical, job: {{ . }}}
          annotations: {summary: No replica of {{ . }} answers.}
        {{- end }}
        {{- .Files.Get "files/alerts.yaml" | replace "JOBS" (printf "job=~%q" (join "|" $jobs)) | nindent 8 }}
{{- end }}

{{- if $monitoring.dashboard }}
{{- $source := dict "type" "prometheus" "uid" "${source}" }}
{{- $panels := list }}
{{- range $index, $panel := .Files.Get "files/panels.yaml" | fromYamlArray }}
{{- $panels = append $panels (dict
      "id" (add1 $index) "type" "timeseries" "title" $panel.title "datasource" $source
      "gridPos" (dict "x" (mul (mod $index 3) 8) "y" (mul (div $index 3) 8) "w" 8 "h" 8)
      "fieldConfig" (dict "defaults" (dict "unit" $panel.unit) "overrides" list)
      "targets" (list (dict "refId" "A" "expr" $panel.expr "legendFormat" $panel.legend))) }}
{{- end }}
{{- $dashboard := dict
      "uid" "keelson" "title" "keelson" "schemaVersion" 39 "refresh" "1m" "panels" $panels
      "time" (dict "from" "now-6h" "to" "now")
      "templating" (dict "list" (list (dict "name" "source" "label" "Source" "type" "datasource" "query" "prometheus"))) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- merge (deepCopy $metadata) (dict "labels" (dict "grafana_dashboard" "1")) | toYaml | nindent 2 }}
data:
  keelson.json: {{ toJson $dashboard | toJson }}
{{- end }}
