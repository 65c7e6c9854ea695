{{- /* A headless name resolves to every ready pod, so that a gRPC client can spread its calls over them. */ -}}
{{- range $role, $port := dict "assembler" 7460 "indexer" 7461 }}
{{- range $suffix := list "" "-headless" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "sheaf.metadata" (list $ (print $role $suffix)) | nindent 2 }}
spec:
  {{- if $suffix }}
  clusterIP: None
  {{- end }}
  selector: {{- include "sheaf.selector" (list $ $role) | nindent 4 }}
  ports:
    - {name: grpc, port: {{ $port }}, targetPort: grpc}
    {{- if and (eq $role "assembler") $.Values.assembler.http.enabled }}
    - {name: http, port: 7462, targetPort: http}
    {{- end }}
{{- end }}
{{- end }}
