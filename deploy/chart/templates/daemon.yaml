{{- if ne .Values.mode "shadow" }}
{{- /* Both live modes have this StatefulSet, so a change of mode keeps the journal. */}}
{{- $arguments := list "run" "--state-dir=/var/lib/roadstead" }}
{{- $replicas := .Values.replicas }}
{{- if eq .Values.mode "one-process" }}
{{- $arguments = append $arguments "--bus=kubernetes" }}
{{- else if eq .Values.rabbitmq.journal "stream" }}
{{- $arguments = append $arguments "--journal=stream" }}
{{- else }}
{{- $replicas = 1 }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: roadstead
  namespace: {{ .Release.Namespace }}
spec:
  serviceName: roadstead
  replicas: {{ $replicas }}
  # Otherwise a daemon that is not ready could not be replaced by a corrected one.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ include "roadstead.labels" "daemon" }}
  template: {{- include "roadstead.pod" (list . "daemon" $arguments) | nindent 4 }}
  {{- if .Values.journal.persistent }}
  volumeClaimTemplates:
    - metadata:
        name: journal
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.journal.storageClassName }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.journal.size }}}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: roadstead
  namespace: {{ .Release.Namespace }}
  labels: {{ include "roadstead.labels" "daemon" }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ include "roadstead.labels" "daemon" }}
  ports:
    - {name: http, port: 9470}
{{- end }}
