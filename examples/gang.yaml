# Three pods that must start together, and room for two:  roadstead replay examples/gang.yaml
- {kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 4}}}
- {kind: Node, metadata: {name: b}, status: {allocatable: {cpu: 4}}}
- apiVersion: scheduling.x-k8s.io/v1alpha1
  kind: PodGroup
  metadata: {name: train}
  spec: {minMember: 3}
- kind: StatefulSet
  metadata: {name: train}
  spec:
    replicas: 3
    template:
      metadata: {labels: {scheduling.x-k8s.io/pod-group: train}}
      spec: {containers: [{name: main, resources: {requests: {cpu: 4}}}]}
