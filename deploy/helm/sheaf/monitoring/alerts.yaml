groups:
  - name: sheaf
    rules:
      - alert: SheafMissing
        expr: absent(sheaf_ready{role="indexer"}) or absent(sheaf_ready{role="assembler"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.role }} reports metrics. Its pods are down, or a network policy keeps Prometheus out.
      - alert: SheafNotReady
        expr: max by (job, role) (sheaf_ready) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.role }} is ready. The "not ready" line of its log has the reason.
      - alert: SheafFailingCalls
        expr: >-
          sum by (job, role) (rate(sheaf_requests_total{code=~"INTERNAL|UNKNOWN|UNAVAILABLE|DATA_LOSS|DEADLINE_EXCEEDED"}[5m]))
          / sum by (job, role) (rate(sheaf_requests_total[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 2% of calls to the {{ $labels.role }} fail through no fault of the caller.
      - alert: SheafExhausted
        expr: >-
          sum by (job, role) (rate(sheaf_requests_total{code="RESOURCE_EXHAUSTED"}[5m]))
          / sum by (job, role) (rate(sheaf_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.role }} refuses over 5% of calls for lack of capacity. Its log gives each one's reason.
      - alert: SheafSlowCollects
        expr: >-
          histogram_quantile(0.95, sum by (job, le) (rate(sheaf_request_seconds_bucket{method="CollectContext"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One collect in twenty waits over a second for its first batch.
      - alert: SheafIndexBehind
        expr: min_over_time(sheaf_index_lag_entries[10m]) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The index of {{ $labels.instance }} stays over 1,000 changes behind the store.
      - alert: SheafWithoutRedis
        expr: max by (job) (sheaf_redis_down) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Redis is away or refuses commands. The log and sheaf_redis_errors_total give the cause.
