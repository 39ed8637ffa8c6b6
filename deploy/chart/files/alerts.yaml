- alert: KeelsonNoLeader
  expr: max by (job) (keelson_leader{JOBS}) == 0
  for: 5m
  labels: {severity: critical}
  annotations: {summary: "No replica of {{ $labels.job }} holds the Lease, so it writes nothing."}
- alert: KeelsonWatchFailing
  expr: sum by (job, resource) (rate(keelson_watch_failures_total{JOBS}[5m])) > 0
  for: 15m
  labels: {severity: warning}
  annotations: {summary: "{{ $labels.job }} cannot watch {{ $labels.resource }}."}
- alert: KeelsonWritesFailing
  expr: max by (job, controller) (keelson_failing_keys{JOBS}) > 0
  for: 15m
  labels: {severity: warning}
  annotations: {summary: "{{ $labels.job }} keeps failing on {{ $value }} objects."}
- alert: KeelsonBadAnnotations
  expr: max by (job, resource) (keelson_replicate_invalid{JOBS}) > 0
  for: 1h
  labels: {severity: info}
  annotations: {summary: "{{ $value }} {{ $labels.resource }} have a bad replication annotation."}
- alert: KeelsonPolicyBroken
  expr: max by (job) (keelson_policies{JOBS, state="broken"}) > 0
  for: 5m
  labels: {severity: warning}
  annotations: {summary: "{{ $value }} policies are not in force."}
- alert: KeelsonPolicyNotInForce
  expr: max by (job) (keelson_policies_not_in_force{JOBS}) > 0
  for: 2m
  labels: {severity: critical}
  annotations: {summary: "{{ $value }} policies have rules that do not run. Their status says why."}
- alert: KeelsonPolicyLacksRights
  expr: max by (job) (keelson_policies_not_ready{JOBS, cause="rights"}) > 0
  for: 5m
  labels: {severity: warning}
  annotations: {summary: "{{ $value }} policies need rights that keelson lacks. Their status names them."}
- alert: KeelsonGlobalContextFailing
  expr: max by (job) (keelson_global_context_entries_failing{JOBS}) > 0
  for: 5m
  labels: {severity: warning}
  annotations: {summary: "{{ $value }} GlobalContextEntries have missing or stale data."}
- alert: KeelsonCheckpointFailing
  expr: sum by (job) (rate(keelson_policy_checkpoint_failures_total{JOBS}[5m])) > 0
  for: 15m
  labels: {severity: warning}
  annotations: {summary: "The progress of generate and mutate-existing rules is not being saved."}
- alert: KeelsonReviewsFailing
  expr: sum by (job) (rate(keelson_admission_review_duration_seconds_count{JOBS, outcome="failed"}[5m])) > 0
  for: 10m
  labels: {severity: critical}
  annotations: {summary: Admission reviews end without a verdict.}
- alert: KeelsonCertificateExpiring
  expr: min by (job) (keelson_webhook_certificate_expiry_timestamp_seconds{JOBS}) - time() < 7 * 86400
  for: 1h
  labels: {severity: warning}
  annotations: {summary: The webhook's certificate expires within a week.}
- alert: KeelsonProxyErrors
  expr: >-
    sum by (job) (rate(keelson_requests_total{JOBS, code=~"5.."}[5m]))
    / sum by (job) (rate(keelson_requests_total{JOBS}[5m])) > 0.05
  for: 10m
  labels: {severity: warning}
  annotations: {summary: Over 5% of the proxy's answers are server errors.}
- alert: KeelsonMemberUnready
  expr: max by (job, member) (keelson_proxy_member_unready{JOBS}) > 0
  for: 5m
  labels: {severity: warning}
  annotations: {summary: "The member cluster {{ $labels.member }} is not ready. The proxy's /clusters says why."}
- alert: KeelsonAuditEventsLost
  expr: sum by (job, backend) (increase(keelson_audit_events_total{JOBS, result!="written"}[10m])) > 0
  labels: {severity: critical}
  annotations: {summary: "Audit events did not reach the {{ $labels.backend }} backend."}
