# Two nodes of 8 GPUs, and a queue that may use 12 of them.
- {kind: Node, metadata: {name: gpu-a}, status: {allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8}}}
- {kind: Node, metadata: {name: gpu-b}, status: {allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8}}}
- {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: standard}}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata: {name: research}
  spec:
    namespaceSelector: {}
    resourceGroups:
      - coveredResources: [nvidia.com/gpu]
        flavors:
          - {name: standard, resources: [{name: nvidia.com/gpu, nominalQuota: 12}]}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: LocalQueue
  metadata: {name: main}
  spec: {clusterQueue: research}
