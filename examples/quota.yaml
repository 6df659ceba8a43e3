# Two teams are each guaranteed 4 of a node's 8 GPUs. One borrows, and the other reclaims. See docs/quota.md.
- {kind: Node, metadata: {name: a}, status: {allocatable: {nvidia.com/gpu: 8}}}
- {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: standard}}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata: {name: speech}
  spec:
    cohortName: company
    namespaceSelector: {}
    preemption: {reclaimWithinCohort: Any}
    resourceGroups:
      - coveredResources: [nvidia.com/gpu]
        flavors: [{name: standard, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}]
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: LocalQueue
  metadata: {name: main, namespace: speech}
  spec: {clusterQueue: speech}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata: {name: vision}
  spec:
    cohortName: company
    namespaceSelector: {}
    preemption: {reclaimWithinCohort: Any}
    resourceGroups:
      - coveredResources: [nvidia.com/gpu]
        flavors: [{name: standard, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}]
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: LocalQueue
  metadata: {name: main, namespace: vision}
  spec: {clusterQueue: vision}
- type: ADDED
  at: 2026-01-01T00:00:00Z
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: sweep, namespace: vision, labels: {kueue.x-k8s.io/queue-name: main}}
    spec:
      suspend: true
      template: {spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}}
- type: ADDED
  at: 2026-01-01T00:10:00Z
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: train, namespace: speech, labels: {kueue.x-k8s.io/queue-name: main}}
    spec:
      suspend: true
      template: {spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}}
