{{- if .Values.disruptionBudget.enabled }}
{{- range include "roadstead.components" . | splitList " " }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: roadstead-{{ . }}
  namespace: {{ $.Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ include "roadstead.labels" . }}
{{- end }}
{{- end }}
