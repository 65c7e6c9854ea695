{{- range $name, $data := include "sheaf.secrets" . | fromJson }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "sheaf.metadata" (list $ $name) | nindent 2 }}
type: {{ eq $name "auth" | ternary "Opaque" "kubernetes.io/tls" }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
