# A node is cordoned:  roadstead replay examples/rebalance/cluster.yaml --config examples/rebalance/config.yaml
- type: ADDED
  at: 2026-01-01T00:00:00Z
  object: {kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 8}}}
- kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 2
    template: {spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}}
- kind: StatefulSet
  metadata: {name: db}
  spec:
    replicas: 1
    template: {spec: {containers: [{name: main, resources: {requests: {cpu: 2}}}]}}
- type: ADDED
  at: 2026-01-01T00:01:00Z
  object: {kind: Node, metadata: {name: b}, status: {allocatable: {cpu: 8}}}
- {kind: Node, metadata: {name: a}, spec: {unschedulable: true}, status: {allocatable: {cpu: 8}}}
