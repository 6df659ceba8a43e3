{{- if ne .Values.mode "shadow" }}
# What only a live bridge may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: roadstead-executor
rules:
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # `delete` is preemption. `patch` lifts Kueue's gates and its finalizer, and adds a flavor's tolerations.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, patch]
  # `create` and `delete` are for the claims that serve extended resources.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, patch, create, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch, update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, patch]
  # A Job's template can be changed only while it has no start time.
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, patch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, pytorchjobs, tfjobs]
    verbs: [get, patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, patch]
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs]
    verbs: [get, patch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get, patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [podmigrationjobs]
    verbs: [get]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [podmigrationjobs/status]
    verbs: [patch]
  # Volcano's PodGroup has no status subresource.
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io, scheduling.sigs.k8s.io]
    resources: [podgroups, podgroups/status]
    verbs: [get, patch]
  # The bridge copies a job's templates to its Workload.
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get, create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues/status, localqueues/status, workloads/status]
    verbs: [patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues]
    verbs: [get]
  # To remove Kueue's finalizer.
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, resourceflavors, topologies]
    verbs: [patch]
  # To notice Kueue's controller: its leader Lease, and the namespace that its role is bound in.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [c1f6bfd2.kueue.x-k8s.io]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [list]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
  {{- range include "roadstead.addedKinds" . | fromJsonArray }}
  - apiGroups: [{{ quote .group }}]
    resources: [{{ quote .plural }}]
    verbs: [get{{ if .suspend }}, patch{{ end }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: roadstead-executor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: roadstead-executor}
subjects:
  - {{ include "roadstead.subject" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: roadstead-election
  namespace: {{ .Release.Namespace }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [roadstead]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: roadstead-election
  namespace: {{ .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: roadstead-election}
subjects:
  - {{ include "roadstead.subject" . }}
{{- end }}
{{- if eq .Values.mode "one-process" }}
---
# TokenReviews and SubjectAccessReviews, with which the page and the API take users' own tokens.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: roadstead-reviews
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {{ include "roadstead.subject" . }}
{{- end }}
