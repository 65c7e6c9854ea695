{{- $indexer := list . "indexer" -}}
{{- $persistence := .Values.indexer.persistence -}}
{{- $authorities := dict -}}
{{- range $server, $given := pick .Values "postgres" "opensearch" }}
  {{- if $given.caSecret.name }}{{ $_ := set $authorities $server $given.caSecret }}{{ end }}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "sheaf.metadata" $indexer | nindent 2 }}
spec:
  replicas: {{ .Values.indexer.replicas }}
  serviceName: {{ include "sheaf.name" . }}-indexer-headless
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "sheaf.selector" $indexer | nindent 6 }}
  template:
    {{- include "sheaf.pod" $indexer | nindent 4 }}
      {{- include "sheaf.gracePeriod" . | nindent 6 }}
      containers:
        - {{- include "sheaf.container" $indexer | nindent 10 }}
          ports:
            - {name: grpc, containerPort: 7461}
            {{- include "sheaf.ports" . | nindent 12 }}
          env:
            {{- include "sheaf.settings" $indexer | nindent 12 }}
            - {name: SHEAF_INDEXER_PORT, value: "7461"}
            - {name: SHEAF_DATA_DIR, value: /var/lib/sheaf}
            {{- with .Values.postgres }}
            {{- if .urlSecret.name }}
            {{- include "sheaf.secretVariable" (list "SHEAF_DATABASE_URL" .urlSecret.name .urlSecret.key) | nindent 12 }}
            {{- end }}
            {{- if .caSecret.name }}
            - {name: PGSSLROOTCERT, value: /etc/sheaf/postgres/ca.crt}
            {{- end }}
            {{- end }}
            {{- with .Values.opensearch }}
            {{- if .urlSecret.name }}
            {{- include "sheaf.secretVariable" (list "SHEAF_OPENSEARCH_URL" .urlSecret.name .urlSecret.key) | nindent 12 }}
            - {name: SHEAF_OPENSEARCH_SHARDS, value: {{ quote .shards }}}
            - {name: SHEAF_OPENSEARCH_REPLICAS, value: {{ quote .replicas }}}
            {{- end }}
            {{- if .caSecret.name }}
            - {name: SHEAF_OPENSEARCH_CA, value: /etc/sheaf/opensearch/ca.crt}
            {{- end }}
            {{- end }}
            {{- with include "sheaf.modelSettings" . | trim }}{{ nindent 12 . }}{{ end }}
            {{- with .Values.indexer.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          volumeMounts:
            {{- include "sheaf.mounts" . | nindent 12 }}
            - {name: data, mountPath: /var/lib/sheaf}
            {{- range $server, $_ := $authorities }}
            - {name: {{ $server }}, mountPath: /etc/sheaf/{{ $server }}, readOnly: true}
            {{- end }}
      volumes:
        {{- include "sheaf.volumes" . | nindent 8 }}
        {{- range $server, $secret := $authorities }}
        - name: {{ $server }}
          secret:
            secretName: {{ quote $secret.name }}
            items: [{key: {{ quote $secret.key }}, path: ca.crt}]
        {{- end }}
        {{- if not $persistence.enabled }}
        - {name: data, emptyDir: {}}
        {{- end }}
  {{- if $persistence.enabled }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $persistence.size }}}
  {{- end }}
