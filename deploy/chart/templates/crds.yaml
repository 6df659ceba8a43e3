{{- /*
These are hooks, which Helm creates and then forgets: no upgrade, roll-back or uninstall touches them, even after
their project has put its own in their place. A set is left out whole if the cluster has another's part of it.
*/}}
{{- if and (ne .Values.mode "shadow") (include "roadstead.seesCluster" .) }}
{{- range $option, $glob := dict "kueue" "files/kueue/*" "podMigrationJobs" "files/podmigrationjobs.yaml" }}
{{- if get $.Values.crds $option }}
{{- $missing := list }}
{{- $isAnothers := false }}
{{- range $path, $_ := $.Files.Glob $glob }}
{{- $ours := $.Files.Get $path | fromYaml }}
{{- $found := lookup $ours.apiVersion $ours.kind "" $ours.metadata.name }}
{{- if not $found }}
{{- $missing = append $missing $ours }}
{{- else if ne (dig "metadata" "labels" "app.kubernetes.io/name" "" $found) "roadstead" }}
{{- $isAnothers = true }}
{{- end }}
{{- end }}
{{- range ternary list $missing $isAnothers }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "hook-failed" }}
{{- $_ := set .metadata "annotations" $hook }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
