{{- /* What values.schema.json cannot say clearly: values that are wrong only together. */ -}}
{{- with .Values }}
{{- if and (gt (int .indexer.replicas) 1) (not .postgres.urlSecret.name) }}
  {{- fail "indexer.replicas above 1 needs postgres.urlSecret.name: with SQLite, each indexer would hold different documents" }}
{{- end }}
{{- if not (or .indexer.persistence.enabled .postgres.urlSecret.name) }}
  {{- fail "indexer.persistence.enabled=false needs postgres.urlSecret.name: with SQLite, the store would be lost with its pod" }}
{{- end }}
{{- if and (or .tls.mutual .tls.existingSecret) (not .tls.enabled) }}
  {{- fail "tls.mutual and tls.existingSecret need tls.enabled=true" }}
{{- end }}
{{- if and .auth.existingSecret (or .auth.apiKeys .auth.serviceKeys .auth.signingKeys .auth.redisPassword) }}
  {{- fail "auth.existingSecret replaces the other auth values: put them in that Secret" }}
{{- end }}
{{- if and (eq (int .assembler.workers) 0) (not (.assembler.resources.limits).cpu) }}
  {{- fail "assembler.workers=0 needs assembler.resources.limits.cpu, or a pod starts a process for each core of its node" }}
{{- end }}
{{- if .assembler.autoscaling.enabled }}
  {{- if gt (int .assembler.autoscaling.minReplicas) (int .assembler.autoscaling.maxReplicas) }}
    {{- fail "assembler.autoscaling.minReplicas is above maxReplicas" }}
  {{- end }}
  {{- if not (or (.assembler.resources.requests).cpu (.assembler.resources.limits).cpu) }}
    {{- fail "assembler.autoscaling needs assembler.resources.requests.cpu, of which its target is a share" }}
  {{- end }}
{{- end }}
{{- range $role := list "embedding" "rerank" }}
  {{- if and (get $.Values.models (print $role "Url")) (not (get $.Values.models $role)) }}
    {{- fail (printf "models.%sUrl needs models.%s, to name its model" $role $role) }}
  {{- end }}
{{- end }}
{{- range $server := list "postgres" "opensearch" }}
  {{- $given := get $.Values $server }}
  {{- if and $given.caSecret.name (not $given.urlSecret.name) }}
    {{- fail (printf "%s.caSecret needs %s.urlSecret.name" $server $server) }}
  {{- end }}
{{- end }}
{{- end }}
