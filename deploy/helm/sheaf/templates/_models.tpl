{{/* The indexer's own resources, with the memory that its models and their vectors take. */}}
{{- define "sheaf.indexerResources" -}}
{{- $models := .Values.models -}}
{{- $added := 0 -}}
{{- range $role := list "embedding" "rerank" -}}
  {{- if not (has (get $models $role) (list "" "none")) -}}
    {{- if not (get $models (print $role "Url")) }}{{ $added = add $added $models.modelMemoryMiB }}{{ end -}}
    {{- if eq $role "embedding" }}{{ $added = add $added $models.vectorMemoryMiB }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- $resources := deepCopy .Values.indexer.resources -}}
{{- range $bound := pick $resources "requests" "limits" -}}
  {{- if and $added ($bound).memory -}}
    {{- $given := toString $bound.memory -}}
    {{- if not (regexMatch "^[0-9.]+[MG]i$" $given) -}}
      {{- fail "with a model, give the memory of indexer.resources in Mi or Gi, so that the model's can be added" -}}
    {{- end -}}
    {{- $own := mulf (regexFind "^[0-9.]+" $given) (hasSuffix "Gi" $given | ternary 1024 1) | ceil | int -}}
    {{- $_ := set $bound "memory" (printf "%dMi" (add $own $added)) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $resources -}}
{{- end }}

{{- define "sheaf.modelSettings" -}}
{{- with .Values.models }}
{{- range $variable, $value := dict "EMBEDDING_MODEL" .embedding "EMBEDDING_URL" .embeddingUrl "RERANK_MODEL" .rerank "RERANK_URL" .rerankUrl }}
{{- if $value }}
- {name: SHEAF_{{ $variable }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- if .keySecret.name }}
{{ include "sheaf.secretVariable" (list "SHEAF_MODEL_KEY" .keySecret.name .keySecret.key) }}
{{- end }}
{{- if .download }}
- {name: HF_HOME, value: /var/lib/sheaf/models}
{{- end }}
{{- end }}
{{- end }}
