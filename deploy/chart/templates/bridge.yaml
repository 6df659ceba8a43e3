{{- if ne .Values.mode "one-process" }}
{{- $isShadow := eq .Values.mode "shadow" }}
{{- $component := ternary "shadow" "bridge" $isShadow }}
{{- $arguments := ternary (list "bridge" "--shadow") (list "bridge") $isShadow }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: roadstead-bridge{{ include "roadstead.suffix" . }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ ternary 1 .Values.replicas $isShadow }}
  {{- if not $isShadow }}
  # A new bridge may not be ready until the old one has stopped.
  {{- if gt (int .Values.replicas) 1 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- else }}
  strategy: {type: Recreate}
  {{- end }}
  {{- end }}
  selector:
    matchLabels: {{ include "roadstead.labels" $component }}
  template: {{- include "roadstead.pod" (list . $component $arguments) | nindent 4 }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: v1
kind: Service
metadata:
  name: roadstead-bridge{{ include "roadstead.suffix" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ include "roadstead.labels" $component }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ include "roadstead.labels" $component }}
  ports:
    - {name: http, port: 9471}
{{- end }}
{{- end }}
