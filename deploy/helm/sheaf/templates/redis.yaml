{{- if include "sheaf.runsRedis" . }}
{{- $redis := list . "redis" -}}
{{- $own := .Values.redis -}}
{{- /* Redis counts neither fragmentation nor its own code against maxmemory. */ -}}
{{- $memory := printf "%dMi" (add (div (mul $own.maxMemoryMiB 3) 2) 32) -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "sheaf.metadata" $redis | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "sheaf.selector" $redis | nindent 6 }}
  template:
    {{- include "sheaf.pod" $redis | nindent 4 }}
      containers:
        - name: redis
          image: {{ quote $own.image }}
          command: [redis-server]
          args: [
            --bind, {{ quote .Values.listenHost }},
            {{- if .Values.tls.enabled }}
            --port, "0", --tls-port, "6379", --tls-auth-clients, "no",
            --tls-cert-file, /etc/sheaf/tls/tls.crt, --tls-key-file, /etc/sheaf/tls/tls.key,
            {{- else }}
            --port, "6379",
            {{- end }}
            --requirepass, $(REDIS_PASSWORD), --save, "",
            --maxmemory, {{ int $own.maxMemoryMiB }}mb, --maxmemory-policy, allkeys-lru]
          env: {{- include "sheaf.secretVariable" (list "REDIS_PASSWORD" (include "sheaf.authSecret" .) "redis-password") | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          {{- include "sheaf.confinement" . | nindent 10 }}
          resources:
            requests: {cpu: {{ quote $own.cpu }}, memory: {{ $memory }}}
            limits: {memory: {{ $memory }}}
          readinessProbe:
            tcpSocket: {port: 6379}
      {{- if .Values.tls.enabled }}
          volumeMounts:
            - {name: tls, mountPath: /etc/sheaf/tls, readOnly: true}
      volumes: {{- include "sheaf.tlsVolume" . | nindent 8 }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "sheaf.metadata" $redis | nindent 2 }}
spec:
  selector: {{- include "sheaf.selector" $redis | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
