{{/*
The data of the chart's Secrets, as JSON: what is given, else what the cluster holds, else something new.
It is made once and kept in the values, because the pods' checksums must see the same random text.
*/}}
{{- define "sheaf.secrets" -}}
{{- if not (hasKey .Values "resolvedSecrets") -}}
  {{- $secrets := dict -}}
  {{- if not .Values.auth.existingSecret -}}
    {{- $_ := set $secrets "auth" (include "sheaf.authData" . | fromJson) -}}
  {{- end -}}
  {{- if and .Values.tls.enabled (not .Values.tls.existingSecret) -}}
    {{- $secrets = merge $secrets (include "sheaf.certificates" . | fromJson) -}}
  {{- end -}}
  {{- $_ := set .Values "resolvedSecrets" $secrets -}}
{{- end -}}
{{- toJson .Values.resolvedSecrets -}}
{{- end }}

{{- define "sheaf.authData" -}}
{{- $auth := .Values.auth -}}
{{- $held := (lookup "v1" "Secret" .Release.Namespace (include "sheaf.authSecret" .)).data | default dict -}}
{{- $given := dict "service-key" (join "," $auth.serviceKeys) "signing-keys" (join "," $auth.signingKeys) "redis-password" $auth.redisPassword -}}
{{- if not $auth.apiKeys }}{{ $_ := set $given "api-key" "" }}{{ end -}}
{{- $data := dict -}}
{{- range $name, $value := $given -}}
  {{- $_ := set $data $name (b64enc $value | default (get $held $name) | default (randAlphaNum 40 | b64enc)) -}}
{{- end -}}
{{- $admin := dict "name" "admin" "key_sha256" (get $data "api-key" | b64dec | sha256sum) "collections" (list "*") "access" "write" -}}
{{- $_ := set $data "api-keys.yaml" ($auth.apiKeys | default (list $admin) | toJson | b64enc) -}}
{{- toJson $data -}}
{{- end }}

{{/* The authority's key is not kept, so both certificates are made together or not at all. */}}
{{- define "sheaf.certificates" -}}
{{- $name := include "sheaf.name" . -}}
{{- $server := (lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $name)).data -}}
{{- $client := (lookup "v1" "Secret" .Release.Namespace (printf "%s-client-tls" $name)).data -}}
{{- if not (and $server $client) -}}
  {{- $days := int .Values.tls.days -}}
  {{- $authority := genCA (printf "%s-ca" $name) $days -}}
  {{- /* Loopback is for `kubectl port-forward`. */ -}}
  {{- $hosts := list "localhost" -}}
  {{- range list "assembler" "assembler-headless" "indexer" "indexer-headless" "redis" -}}
    {{- $hosts = concat $hosts (include "sheaf.hosts" (list $ .) | splitList ",") -}}
  {{- end -}}
  {{- $ours := genSignedCert $name (list "127.0.0.1") $hosts $days $authority -}}
  {{- $theirs := genSignedCert "client" nil nil $days $authority -}}
  {{- $server = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $ours.Cert) "tls.key" (b64enc $ours.Key) -}}
  {{- $client = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $theirs.Cert) "tls.key" (b64enc $theirs.Key) -}}
{{- end -}}
{{- toJson (dict "tls" $server "client-tls" $client) -}}
{{- end }}
