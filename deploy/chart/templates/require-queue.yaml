{{- if .Values.policies.requireQueue }}
{{- if eq .Values.mode "shadow" }}{{ fail "policies.requireQueue: a shadow changes nothing in a cluster" }}{{ end }}
{{- $kinds := include "roadstead.jobKinds" . | fromJsonArray }}
{{- range $kind, $group := dict "Pod" "" "Deployment" "apps" "ReplicaSet" "apps" "StatefulSet" "apps" "CronJob" "batch" }}
{{- $kinds = append $kinds (dict "group" $group "kind" $kind "plural" (print (lower $kind) "s")) }}
{{- end }}
{{- $owners := list "DaemonSet" }}
{{- range $kinds }}{{ $owners = append $owners .kind }}{{ end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: roadstead-require-queue
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {{- include "roadstead.managedNamespaces" . | nindent 6 }}
    resourceRules:
      {{- range $kinds }}
      - apiGroups: [{{ quote .group }}]
        apiVersions: ["*"]
        resources: [{{ quote .plural }}]
        operations: [CREATE, UPDATE]
      {{- end }}
  matchConditions:
    # What a controller makes has the queue of its owner, which was checked. A DaemonSet's pods need none.
    - name: has-no-known-owner
      expression: >-
        !dyn(object).metadata.?ownerReferences.orValue([]).exists(owner,
        owner.?controller.orValue(false) && owner.kind in {{ uniq $owners | toJson }})
  variables:
    {{- range $name, $object := dict "names" "object" "named" "oldObject" }}
    - name: {{ $name }}
      expression: >-
        (request.kind.kind == 'CronJob' ? dyn({{ $object }}).?spec.?jobTemplate : optional.of(dyn({{ $object }})))
        .optMap(top, [top.?metadata, top.?spec.?template.?metadata].exists(metadata,
        metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') != '')).orValue(false)
    {{- end }}
  validations:
    # What was there before the policy may still be changed.
    - expression: variables.names || request.operation == 'UPDATE' && !variables.named
      messageExpression: >-
        'a ' + request.kind.kind + ' in the namespace ' + request.namespace + ' must name a LocalQueue: give '
        + (request.kind.kind == 'CronJob' ? 'its jobTemplate' : 'it') + ' the label kueue.x-k8s.io/queue-name'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: roadstead-require-queue
spec:
  policyName: roadstead-require-queue
  validationActions: [Deny]
{{- end }}
