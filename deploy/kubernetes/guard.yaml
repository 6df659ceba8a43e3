# RBAC cannot limit `patch` to one field. This keeps the bridge from changing what a pod or a Job runs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: roadstead-bridge
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [UPDATE]}
  matchConditions:
    - name: by-the-bridge
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:roadstead-bridge$')
  variables:
    - name: new
      expression: dyn(object).spec
    - name: old
      expression: dyn(oldObject).spec
  validations:
    - message: the bridge may change only a pod's schedulingGates and a Job's suspend
      expression: >-
        [variables.new, variables.old].all(spec, spec.all(field, field in ['schedulingGates', 'suspend'] ||
        field in variables.new && field in variables.old && variables.new[field] == variables.old[field]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: roadstead-bridge
spec:
  policyName: roadstead-bridge
  validationActions: [Deny]
