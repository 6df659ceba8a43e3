{{- with include "roadstead.configFiles" . | fromJson }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: roadstead{{ include "roadstead.suffix" $ }}
  namespace: {{ $.Release.Namespace }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
