# Two teams that share 16 GPUs, and more Jobs than fit:  roadstead queue examples/team-queues.yaml --at 10m
- {kind: Node, metadata: {name: gpu-1}, status: {allocatable: {cpu: 64, nvidia.com/gpu: 8}}}
- {kind: Node, metadata: {name: gpu-2}, status: {allocatable: {cpu: 64, nvidia.com/gpu: 8}}}
- {kind: ResourceFlavor, metadata: {name: a100}}
- {kind: WorkloadPriorityClass, metadata: {name: urgent}, value: 100}
- kind: ClusterQueue
  metadata: {name: vision}
  spec: &quota
    cohortName: research
    namespaceSelector: {}
    resourceGroups:
      - coveredResources: [nvidia.com/gpu]
        flavors: [{name: a100, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]
- {kind: ClusterQueue, metadata: {name: speech}, spec: *quota}
- {kind: LocalQueue, metadata: {name: gpus, namespace: vision}, spec: {clusterQueue: vision}}
- {kind: LocalQueue, metadata: {name: gpus, namespace: speech}, spec: {clusterQueue: speech}}
- kind: Job
  metadata:
    name: pretrain
    namespace: vision
    creationTimestamp: "2026-01-01T09:00:00Z"
    labels: &hour {kueue.x-k8s.io/queue-name: gpus, kueue.x-k8s.io/max-exec-time-seconds: "3600"}
  spec:
    suspend: true
    parallelism: 4
    template: &four-gpus
      spec: {restartPolicy: Never, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 4}}}]}
- kind: Job
  metadata: {name: sweep, namespace: vision, creationTimestamp: "2026-01-01T09:01:00Z", labels: *hour}
  spec: {suspend: true, parallelism: 2, template: *four-gpus}
- kind: Job
  metadata:
    name: eval
    namespace: vision
    creationTimestamp: "2026-01-01T09:02:00Z"
    labels: {<<: *hour, kueue.x-k8s.io/priority-class: urgent}
  spec: {suspend: true, parallelism: 2, template: *four-gpus}
- kind: Job
  metadata: {name: tune, namespace: speech, creationTimestamp: "2026-01-01T09:03:00Z", labels: *hour}
  spec: {suspend: true, parallelism: 2, template: *four-gpus}
- kind: Pod
  metadata: {name: notebook, namespace: speech, creationTimestamp: "2026-01-01T09:04:00Z"}
  spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]}
