# Events in time:  roadstead replay examples/node-arrives.yaml --output json
# With --cycle-time 10 the large node arrives while the pod is still in flight, and the event is replayed.
- type: ADDED
  at: 2026-01-01T00:00:00Z
  object: {kind: Node, metadata: {name: small}, status: {allocatable: {cpu: 1}}}

- type: ADDED
  object:
    kind: Pod
    metadata: {name: web}
    spec: {containers: [{name: web, resources: {requests: {cpu: 2}}}]}

- type: ADDED
  at: 2026-01-01T00:00:05Z
  object: {kind: Node, metadata: {name: large}, status: {allocatable: {cpu: 8}}}
