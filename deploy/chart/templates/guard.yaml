{{- if ne .Values.mode "shadow" }}
{{ .Files.Get "files/guard.yaml" }}
{{- end }}
