# A wide pod is overtaken, and gets a reservation. See docs/backfill.md.
# `activeDeadlineSeconds` is what the scheduler knows. `roadstead/run-seconds` only tells the replay when a pod ends.
- {kind: Node, metadata: {name: a}, status: {allocatable: {nvidia.com/gpu: 8}}}
- type: ADDED
  at: 2026-01-01T00:00:00Z
  object:
    kind: Pod
    metadata: {name: first, annotations: {roadstead/run-seconds: "3600"}}
    spec: {activeDeadlineSeconds: 3600, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}
- type: ADDED
  at: 2026-01-01T00:01:00Z
  object:
    kind: Pod
    metadata: {name: wide, annotations: {roadstead/run-seconds: "1800"}}
    spec: {activeDeadlineSeconds: 1800, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}
- type: ADDED
  at: 2026-01-01T00:02:00Z
  object:
    kind: Pod
    metadata: {name: later, annotations: {roadstead/run-seconds: "1200"}}
    spec: {activeDeadlineSeconds: 1200, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 2}}}]}
- type: ADDED
  at: 2026-01-01T00:10:00Z
  object:
    kind: Pod
    metadata: {name: long, annotations: {roadstead/run-seconds: "7200"}}
    spec: {activeDeadlineSeconds: 7200, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 2}}}]}
- type: ADDED
  at: 2026-01-01T00:11:00Z
  object:
    kind: Pod
    metadata: {name: short, annotations: {roadstead/run-seconds: "600"}}
    spec: {activeDeadlineSeconds: 600, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 2}}}]}
