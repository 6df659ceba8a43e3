{{/*
Names do not depend on the release. A cluster has one executor, so Helm is right to refuse a second, and the guard
knows the account by its name. A shadow's names differ, so that it can run beside a live release.
*/}}
{{- define "roadstead.suffix" }}{{ if eq .Values.mode "shadow" }}-shadow{{ end }}{{ end }}

{{- define "roadstead.subject" -}}
{kind: ServiceAccount, name: roadstead-bridge{{ include "roadstead.suffix" . }}, namespace: {{ .Release.Namespace }}}
{{- end }}

{{/* Takes the component. */}}
{{- define "roadstead.labels" -}}
{app.kubernetes.io/name: roadstead, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{- define "roadstead.components" }}
{{- get (dict "one-process" "daemon" "rabbitmq" "daemon bridge" "shadow" "shadow") .Values.mode }}
{{- end }}

{{- define "roadstead.schedulerName" }}
{{- $profile := (.Values.config).profiles | default (list dict) | first }}
{{- .Values.schedulerName | default $profile.schedulerName | default "roadstead" }}
{{- end }}

{{/* Empty under `helm template` and `helm lint`, which cannot see what a cluster has. */}}
{{- define "roadstead.seesCluster" }}{{ if lookup "v1" "Namespace" "" "default" }}true{{ end }}{{ end }}

{{/* A JSON mapping of the ConfigMap's files. */}}
{{- define "roadstead.configFiles" }}
{{- $files := deepCopy .Values.configFiles }}
{{- if kindIs "map" .Values.config }}{{ $_ := set $files "roadstead.yaml" (toYaml .Values.config) }}{{ end }}
{{- toJson $files }}
{{- end }}

{{/* A JSON list of the configuration's kinds of job, each with its plural. */}}
{{- define "roadstead.addedKinds" }}
{{- $kinds := list }}
{{- range (.Values.config).jobKinds }}
{{- $stem := regexReplaceAll "(s|x|z|ch|sh)$" (lower .kind) "${1}e" }}
{{- $stem = regexReplaceAll "([^aeiou])y$" $stem "${1}ie" }}
{{- $kinds = append $kinds (merge (dict "plural" (get $.Values.jobKindPlurals .kind | default (print $stem "s"))) .) }}
{{- end }}
{{- toJson $kinds }}
{{- end }}

{{/* The same with the built-in kinds, which an added kind of the same name replaces. */}}
{{- define "roadstead.jobKinds" }}
{{- $kinds := dict }}
{{- range concat (.Files.Get "files/job-kinds.yaml" | fromYamlArray) (include "roadstead.addedKinds" . | fromJsonArray) }}
{{- $_ := set $kinds (print .kind "." .group) . }}
{{- end }}
{{- $sorted := list }}
{{- range $kinds }}{{ $sorted = append $sorted . }}{{ end }}
{{- toJson $sorted }}
{{- end }}

{{/* Roadstead cannot place its own pods, so its namespace is left out even if it has the label. */}}
{{- define "roadstead.managedNamespaces" -}}
matchExpressions:
  - {key: {{ quote .Values.policies.namespaceLabel }}, operator: In, values: ["true"]}
  - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ quote .Release.Namespace }}]}
{{- end }}
