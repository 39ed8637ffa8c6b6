# The dashboard's graphs, three to a row.
- title: Leaders
  expr: sum by (job) (keelson_leader)
  legend: "{{job}}"
  unit: none
- title: Cached objects
  expr: max by (job, resource) (keelson_cache_objects)
  legend: "{{job}} {{resource}}"
  unit: short
- title: Failed watches
  expr: sum by (job, resource) (rate(keelson_watch_failures_total[$__rate_interval]))
  legend: "{{job}} {{resource}}"
  unit: ops
- title: Requests to the API server
  expr: sum by (job, code) (rate(keelson_client_requests_total[$__rate_interval]))
  legend: "{{job}} {{code}}"
  unit: reqps
- title: API server latency, 99th percentile
  expr: histogram_quantile(0.99, sum by (job, le) (rate(keelson_client_request_duration_seconds_bucket[$__rate_interval])))
  legend: "{{job}}"
  unit: s
- title: Writes
  expr: sum by (job, verb, result) (rate(keelson_writes_total[$__rate_interval]))
  legend: "{{job}} {{verb}} {{result}}"
  unit: ops
- title: Waiting keys
  expr: sum by (job) (keelson_queue_depth)
  legend: "{{job}}"
  unit: short
- title: Failing keys
  expr: sum by (job) (keelson_failing_keys)
  legend: "{{job}}"
  unit: short
- title: Replicated objects
  expr: max by (resource) (keelson_replicate_replicas)
  legend: "{{resource}}"
  unit: short
- title: Admission reviews
  expr: sum by (outcome) (rate(keelson_admission_review_duration_seconds_count[$__rate_interval]))
  legend: "{{outcome}}"
  unit: reqps
- title: Review time, 99th percentile
  expr: histogram_quantile(0.99, sum by (outcome, le) (rate(keelson_admission_review_duration_seconds_bucket[$__rate_interval])))
  legend: "{{outcome}}"
  unit: s
- title: Policy violations
  expr: sum by (policy) (rate(keelson_policy_results_total{result="fail"}[$__rate_interval]))
  legend: "{{policy}}"
  unit: ops
- title: Proxy answers
  expr: sum by (source) (rate(keelson_proxy_answers_total[$__rate_interval]))
  legend: "{{source}}"
  unit: reqps
- title: Proxy status codes
  expr: sum by (code) (rate(keelson_requests_total[$__rate_interval]))
  legend: "{{code}}"
  unit: reqps
- title: Audit events
  expr: sum by (backend, result) (rate(keelson_audit_events_total[$__rate_interval]))
  legend: "{{backend}} {{result}}"
  unit: ops
