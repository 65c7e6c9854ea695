{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $pods := dict }}
{{- range list "assembler" "indexer" "redis" }}
  {{- $_ := set $pods . (dict "podSelector" (dict "matchLabels" (include "sheaf.selector" (list $ .) | fromYaml))) }}
{{- end }}
{{- $callers := dict "assembler" $policy.assemblerClients "indexer" (append $policy.indexerClients $pods.assembler) }}
{{- range $role, $peers := $callers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "sheaf.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- get $pods $role | toYaml | nindent 2 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with no peers would admit everyone, so it is left out. */}}
  ingress:
    {{- with $peers }}
    - from: {{- toYaml . | nindent 8 }}
      ports:
        - port: {{ eq $role "assembler" | ternary 7460 7461 }}
        {{- if and (eq $role "assembler") $.Values.assembler.http.enabled }}
        - port: 7462
        {{- end }}
    {{- end }}
    {{- with $policy.scrapers }}
    - from: {{- toYaml . | nindent 8 }}
      ports: [{port: 7464}]
    {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if eq $role "assembler" }}
    - to: {{- list $pods.indexer | toYaml | nindent 8 }}
      ports: [{port: 7461}]
    {{- end }}
    {{- if include "sheaf.runsRedis" $ }}
    - to: {{- list $pods.redis | toYaml | nindent 8 }}
      ports: [{port: 6379}]
    {{- end }}
    {{- range eq $role "indexer" | ternary (list "redis" "postgres" "opensearch") (list "redis") }}
    {{- $server := get $.Values . }}
    {{- if and $server.urlSecret.name $server.egress }}{{ toYaml $server.egress | nindent 4 }}{{ end }}
    {{- end }}
    {{- with $.Values.models }}
    {{- if and (eq $role "indexer") (or .download .embeddingUrl .rerankUrl) .egress }}{{ toYaml .egress | nindent 4 }}{{ end }}
    {{- end }}
    {{- if and $.Values.tracing.otlpEndpoint $.Values.tracing.egress }}{{ toYaml $.Values.tracing.egress | nindent 4 }}{{ end }}
    {{- with $policy.extraEgress }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
{{- if include "sheaf.runsRedis" . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "sheaf.metadata" (list . "redis") | nindent 2 }}
spec:
  {{- toYaml $pods.redis | nindent 2 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{- list $pods.assembler $pods.indexer | toYaml | nindent 8 }}
      ports: [{port: 6379}]
{{- end }}
{{- end }}
