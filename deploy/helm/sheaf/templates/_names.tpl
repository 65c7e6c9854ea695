{{/* Short enough for the longest suffix, and for the hash that a StatefulSet adds to its name. */}}
{{- define "sheaf.name" -}}
{{- $name := ternary .Release.Name (printf "%s-sheaf" .Release.Name) (contains "sheaf" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "sheaf.domain" -}}
{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{/* Takes (list $ service). Every name that a client may call it by, with commas between. */}}
{{- define "sheaf.hosts" -}}
{{- $ := first . -}}
{{- $host := printf "%s-%s" (include "sheaf.name" $) (last .) -}}
{{ $host }},{{ $host }}.{{ $.Release.Namespace }},{{ $host }}.{{ $.Release.Namespace }}.svc,{{ $host }}.{{ include "sheaf.domain" $ }}
{{- end }}

{{- define "sheaf.authSecret" -}}
{{ .Values.auth.existingSecret | default (printf "%s-auth" (include "sheaf.name" .)) }}
{{- end }}

{{- define "sheaf.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "sheaf.name" .)) }}
{{- end }}

{{- define "sheaf.runsRedis" -}}
{{ if and .Values.redis.enabled (not .Values.redis.urlSecret.name) }}true{{ end }}
{{- end }}

{{/* This and the next two take (list $ component). */}}
{{- define "sheaf.selector" -}}
app.kubernetes.io/name: sheaf
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "sheaf.labels" -}}
{{- $ := first . -}}
{{ include "sheaf.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{- define "sheaf.metadata" -}}
{{- $ := first . -}}
name: {{ include "sheaf.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- include "sheaf.labels" . | nindent 2 }}
{{- end }}
