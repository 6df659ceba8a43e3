{{- /*
CEL: whether the schedulerName at `path` below `new` is ours to set. An update only gets back a name that `old` had,
since `kubectl apply` replaces whole lists, and the templates of a job that has begun may not change.
*/}}
{{- define "roadstead.isUnnamed" }}
{{- $keys := splitList "." .path -}}
{{ .new }}.?{{ initial $keys | join ".?" }}.hasValue()
&& {{ .new }}.?{{ join ".?" $keys }}.orValue('') in ['', 'default-scheduler']
&& (request.operation == 'CREATE' || {{ .old }}.?{{ join ".?" $keys }}.orValue('') == variables.name)
{{- end }}

{{- /* CEL: the list of patches for `path`, which starts from each item of `each` if there is that. */}}
{{- define "roadstead.namePatches" }}
{{- $pointer := replace "." "/" .path }}
{{- if .each }}
{{- $items := replace "." ".?" .each -}}
dyn(object).?{{ $items }}.orValue(dyn([])).transformList(key, item,
{{ include "roadstead.isUnnamed" (dict "new" "item" "old" (printf "dyn(oldObject).?%s[?key]" $items) "path" .path) }},
JSONPatch{op: 'add', value: variables.name,
path: '/{{ replace "." "/" .each }}/' + jsonpatch.escapeKey(string(key)) + '/{{ $pointer }}'})
{{- else -}}
{{ include "roadstead.isUnnamed" (dict "new" "dyn(object)" "old" "dyn(oldObject)" "path" .path) }}
? [JSONPatch{op: 'add', path: '/{{ $pointer }}', value: variables.name}] : []
{{- end }}
{{- end }}

{{- if .Values.policies.setSchedulerName }}
{{- if eq .Values.mode "shadow" }}{{ fail "policies.setSchedulerName: a shadow places no pods" }}{{ end }}
{{- $api := "admissionregistration.k8s.io/v1" }}
{{- if not (.Capabilities.APIVersions.Has (print $api "/MutatingAdmissionPolicy")) }}
{{- $api = print $api "beta1" }}
{{- if and (include "roadstead.seesCluster" .) (not (.Capabilities.APIVersions.Has (print $api "/MutatingAdmissionPolicy"))) }}
{{- fail (print "policies.setSchedulerName: this API server has no MutatingAdmissionPolicy. From Kubernetes 1.34, give it --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=" $api "=true") }}
{{- end }}
{{- end }}
{{- /* A suspended job has no pods, so Roadstead knows by its templates alone that it is ours. */}}
{{- $kinds := list (dict "group" "" "kind" "Pod" "plural" "pods" "places" (list (dict "path" "spec.schedulerName"))) }}
{{- range include "roadstead.jobKinds" . | fromJsonArray }}
{{- $places := list }}
{{- with (.podDefaults).schedulerName }}
{{- $places = list (dict "path" .) }}
{{- else }}
{{- range .podSets }}
{{- if .template }}
{{- $places = append $places (dict "each" .each "path" (print .template ".spec.schedulerName")) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .suspend $places }}{{ $kinds = append $kinds (set . "places" (uniq $places)) }}{{ end }}
{{- end }}
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  name: roadstead-scheduler-name
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    namespaceSelector: {{- include "roadstead.managedNamespaces" . | nindent 6 }}
    resourceRules:
      {{- range $kinds }}
      - apiGroups: [{{ quote .group }}]
        apiVersions: ["*"]
        resources: [{{ quote .plural }}]
        operations: [CREATE{{ if .group }}, UPDATE{{ end }}]
      {{- end }}
  variables:
    - name: name
      expression: {{ include "roadstead.schedulerName" . | squote | quote }}
  mutations:
    {{- range $kind := $kinds }}
    {{- range .places }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          request.kind.group != '{{ $kind.group }}' || request.kind.kind != '{{ $kind.kind }}' ? [] :
          {{- include "roadstead.namePatches" . | nindent 10 }}
    {{- end }}
    {{- end }}
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: roadstead-scheduler-name
spec:
  policyName: roadstead-scheduler-name
{{- end }}
