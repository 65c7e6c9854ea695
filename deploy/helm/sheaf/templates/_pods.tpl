{{/* Takes (list $ component). A pod template, up to its containers. */}}
{{- define "sheaf.pod" -}}
{{- $ := first . -}}
{{- $own := get $.Values (last .) -}}
{{- $secrets := include "sheaf.secrets" $ | fromJson -}}
{{- if eq (last .) "redis" -}}
  {{- /* A new API key is no reason to empty the cache. */ -}}
  {{- $secrets = list (dig "auth" "redis-password" "" $secrets) $secrets.tls -}}
{{- end -}}
metadata:
  labels: {{- include "sheaf.labels" . | nindent 4 }}
  annotations:
    {{- /* Secrets are read at start, so a changed one must replace the pods. */}}
    checksum/secrets: {{ toJson $secrets | sha256sum | quote }}
    {{- with $own.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  automountServiceAccountToken: false
  {{- /* A Service named sheaf-indexer would set SHEAF_INDEXER_PORT. */}}
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $field, $value := pick $own "nodeSelector" "tolerations" "affinity" }}
  {{- if $value }}
  {{ $field }}: {{- toYaml $value | nindent 4 }}
  {{- end }}
  {{- end }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "sheaf.selector" . | nindent 10 }}
{{- end }}

{{- define "sheaf.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list variable secret key). */}}
{{- define "sheaf.secretVariable" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 | quote }}}
{{- end }}

{{- define "sheaf.tlsVolume" -}}
- name: tls
  secret: {secretName: {{ include "sheaf.tlsSecret" . | quote }}, defaultMode: 288}  # 0440
{{- end }}

{{/* Takes (list $ role). What the containers of both services share, but for their lists. */}}
{{- define "sheaf.container" -}}
{{- $ := first . -}}
{{- $own := get $.Values (last .) -}}
{{- $image := $.Values.image -}}
name: {{ last . }}
image: "{{ $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default $.Chart.AppVersion }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
args: [serve, {{ last . }}]
{{ include "sheaf.confinement" . }}
resources: {{- eq (last .) "indexer" | ternary (include "sheaf.indexerResources" $) (toYaml $own.resources) | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- /* The kubelet's gRPC probes speak no TLS, so health has a port of its own. */}}
startupProbe:
  grpc: {port: 7463, service: liveness}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: {{ div $own.startupSeconds 2 }}
livenessProbe:
  grpc: {port: 7463, service: liveness}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  grpc: {port: 7463, service: readiness}
  periodSeconds: 3
  timeoutSeconds: 3
  failureThreshold: 2
{{- end }}

{{- define "sheaf.gracePeriod" -}}
terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 5 }}
{{- end }}

{{- define "sheaf.ports" -}}
- {name: health, containerPort: 7463}
- {name: metrics, containerPort: 7464}
{{- end }}

{{/* Takes (list $ role). Settings are variables, so that `kubectl exec … sheaf` has them too. */}}
{{- define "sheaf.settings" -}}
{{- $ := first . -}}
{{- $values := $.Values -}}
- {name: SHEAF_HOST, value: {{ quote $values.listenHost }}}
- {name: SHEAF_HEALTH_PORT, value: "7463"}
- {name: SHEAF_METRICS_PORT, value: "7464"}
- {name: SHEAF_LOG_LEVEL, value: {{ $values.logLevel }}}
- {name: SHEAF_MAX_CALLS, value: {{ (get $values (last .)).maxCalls | quote }}}
- {name: SHEAF_MAX_CONNECTION_AGE, value: {{ quote $values.maxConnectionAgeSeconds }}}
- {name: SHEAF_DRAIN_DELAY, value: {{ quote $values.drain.delaySeconds }}}
- {name: SHEAF_DRAIN_TIMEOUT, value: {{ quote $values.drain.timeoutSeconds }}}
- {name: SHEAF_API_KEYS_FILE, value: /etc/sheaf/keys/api-keys.yaml}
{{ include "sheaf.secretVariable" (list "SHEAF_SERVICE_KEY" (include "sheaf.authSecret" $) "service-key") }}
{{- if include "sheaf.runsRedis" $ }}
{{ include "sheaf.secretVariable" (list "REDIS_PASSWORD" (include "sheaf.authSecret" $) "redis-password") }}
{{- $url := printf "://:$(REDIS_PASSWORD)@%s-redis.%s:6379/0" (include "sheaf.name" $) (include "sheaf.domain" $) }}
- name: SHEAF_REDIS_URL
  {{- if $values.tls.enabled }}
  value: rediss{{ $url }}?ssl_ca_certs=/etc/sheaf/tls/ca.crt
  {{- else }}
  value: redis{{ $url }}
  {{- end }}
{{- else if $values.redis.urlSecret.name }}
{{ include "sheaf.secretVariable" (list "SHEAF_REDIS_URL" $values.redis.urlSecret.name $values.redis.urlSecret.key) }}
{{- end }}
{{- if $values.tls.enabled }}
- {name: SHEAF_TLS_CERT, value: /etc/sheaf/tls/tls.crt}
- {name: SHEAF_TLS_KEY, value: /etc/sheaf/tls/tls.key}
- {name: SHEAF_TLS_CA, value: /etc/sheaf/tls/ca.crt}
{{- end }}
{{- if $values.tls.mutual }}
- {name: SHEAF_TLS_CLIENT_CA, value: /etc/sheaf/tls/ca.crt}
{{- end }}
{{- with $values.tracing.otlpEndpoint }}
- {name: SHEAF_OTLP_ENDPOINT, value: {{ quote . }}}
{{- end }}
{{- end }}

{{- define "sheaf.mounts" -}}
- {name: tmp, mountPath: /tmp}
- {name: keys, mountPath: /etc/sheaf/keys, readOnly: true}
{{- if .Values.tls.enabled }}
- {name: tls, mountPath: /etc/sheaf/tls, readOnly: true}
{{- end }}
{{- end }}

{{- define "sheaf.volumes" -}}
- {name: tmp, emptyDir: {}}
- name: keys
  secret:
    secretName: {{ include "sheaf.authSecret" . | quote }}
    defaultMode: 288  # 0440
    items: [{key: api-keys.yaml, path: api-keys.yaml}]
{{- if .Values.tls.enabled }}
{{ include "sheaf.tlsVolume" . }}
{{- end }}
{{- end }}
