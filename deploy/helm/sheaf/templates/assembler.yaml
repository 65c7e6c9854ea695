{{- $assembler := list . "assembler" -}}
{{- $own := .Values.assembler -}}
{{- $name := include "sheaf.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "sheaf.metadata" $assembler | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- /* Time for DNS caches to learn of a new pod before an old one goes. */}}
  minReadySeconds: 30
  selector:
    matchLabels: {{- include "sheaf.selector" $assembler | nindent 6 }}
  template:
    {{- include "sheaf.pod" $assembler | nindent 4 }}
      {{- include "sheaf.gracePeriod" . | nindent 6 }}
      containers:
        - {{- include "sheaf.container" $assembler | nindent 10 }}
          ports:
            - {name: grpc, containerPort: 7460}
            {{- if $own.http.enabled }}
            - {name: http, containerPort: 7462}
            {{- end }}
            {{- include "sheaf.ports" . | nindent 12 }}
          env:
            {{- include "sheaf.settings" $assembler | nindent 12 }}
            - {name: SHEAF_ASSEMBLER_PORT, value: "7460"}
            - {name: SHEAF_WORKERS, value: {{ quote $own.workers }}}
            {{- /* A lone indexer is called at its Service's address, which outlives the pod and so waits for no DNS cache. */}}
            - name: SHEAF_INDEXER
              value: dns:///{{ $name }}-indexer{{ if gt (int .Values.indexer.replicas) 1 }}-headless{{ end }}.{{ include "sheaf.domain" . }}:7461
            {{- if .Values.tls.enabled }}
            - {name: SHEAF_TLS_SERVER_NAME, value: {{ $name }}-indexer.{{ include "sheaf.domain" . }}}
            {{- end }}
            {{- include "sheaf.secretVariable" (list "SHEAF_SIGNING_KEYS" (include "sheaf.authSecret" .) "signing-keys") | nindent 12 }}
            {{- if $own.http.enabled }}
            - {name: SHEAF_HTTP_PORT, value: "7462"}
            - {name: SHEAF_HTTP_HOSTS, value: {{ include "sheaf.hosts" $assembler | append $own.http.hosts | join "," | quote }}}
            - {name: SHEAF_HTTP_ORIGINS, value: {{ join "," $own.http.origins | quote }}}
            {{- end }}
            {{- with $own.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          volumeMounts: {{- include "sheaf.mounts" . | nindent 12 }}
      volumes: {{- include "sheaf.volumes" . | nindent 8 }}
{{- if $own.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "sheaf.metadata" $assembler | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-assembler}
  minReplicas: {{ $own.autoscaling.minReplicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $own.autoscaling.cpuPercent }}}
  behavior:
    scaleDown:
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
{{- end }}
