# Two teams share 16 GPUs evenly, though one asks for far more:  roadstead replay day.yaml --override new-quota.yaml
- {kind: Node, metadata: {name: gpu-a}, status: {allocatable: {cpu: 64, nvidia.com/gpu: 8}}}
- {kind: Node, metadata: {name: gpu-b}, status: {allocatable: {cpu: 64, nvidia.com/gpu: 8}}}
- {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: standard}}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata: {name: speech}
  spec:
    namespaceSelector: {}
    resourceGroups:
      - coveredResources: [nvidia.com/gpu]
        flavors:
          - {name: standard, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata: {name: vision}
  spec:
    namespaceSelector: {}
    resourceGroups:
      - coveredResources: [nvidia.com/gpu]
        flavors:
          - {name: standard, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
- {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: speech}, spec: {clusterQueue: speech}}
- {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: vision}, spec: {clusterQueue: vision}}
- type: ADDED
  at: "2026-03-02T09:00:00Z"
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: detect, labels: {kueue.x-k8s.io/queue-name: vision}}
    spec:
      suspend: true
      template:
        metadata: {annotations: {roadstead/run-seconds: "7200"}}
        spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}
- type: ADDED
  at: "2026-03-02T09:00:00Z"
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: listen, labels: {kueue.x-k8s.io/queue-name: speech}}
    spec:
      suspend: true
      template:
        metadata: {annotations: {roadstead/run-seconds: "1800"}}
        spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}
- type: ADDED
  at: "2026-03-02T09:00:00Z"
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: segment, labels: {kueue.x-k8s.io/queue-name: vision}}
    spec:
      suspend: true
      template:
        metadata: {annotations: {roadstead/run-seconds: "3600"}}
        spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}
- type: ADDED
  at: "2026-03-02T09:10:00Z"
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: speak, labels: {kueue.x-k8s.io/queue-name: speech}}
    spec:
      suspend: true
      template:
        metadata: {annotations: {roadstead/run-seconds: "1800"}}
        spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}
