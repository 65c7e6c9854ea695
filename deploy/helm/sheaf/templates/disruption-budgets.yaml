{{- /* Not minAvailable, with which a lone indexer would block the drain of its node for ever. */ -}}
{{- range list "assembler" "indexer" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "sheaf.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "sheaf.selector" (list $ .) | nindent 6 }}
{{- end }}
