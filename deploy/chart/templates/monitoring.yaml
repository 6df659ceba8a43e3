{{- $isShadow := eq .Values.mode "shadow" }}
{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: roadstead{{ include "roadstead.suffix" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: roadstead}
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: {{ include "roadstead.components" . | splitList " " | toJson }}
  endpoints:
    - port: http
      interval: 15s
      # The alerts and the dashboard go by these. A shadow never leads, so it is another job.
      relabelings:
        - {action: replace, targetLabel: job, replacement: roadstead{{ include "roadstead.suffix" . }}}
        - action: replace
          targetLabel: cluster
          replacement: {{ .Values.cluster | default (ternary "shadow" "default" $isShadow) | quote }}
{{- end }}
{{- if .Values.monitoring.alerts }}
{{- if $isShadow }}{{ fail "monitoring.alerts: a shadow schedules nothing, so no alert applies to it" }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: roadstead
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson .Values.monitoring.labels }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
