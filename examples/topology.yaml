# A Job that requires one rack. See docs/topology.md.
- {kind: Node, metadata: {name: a, labels: {pool: gpu, block: b1, rack: r1}}, status: {allocatable: {nvidia.com/gpu: 8}}}
- {kind: Node, metadata: {name: b, labels: {pool: gpu, block: b1, rack: r2}}, status: {allocatable: {nvidia.com/gpu: 8}}}
- {kind: Node, metadata: {name: c, labels: {pool: gpu, block: b1, rack: r2}}, status: {allocatable: {nvidia.com/gpu: 8}}}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: Topology
  metadata: {name: hall}
  spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}]}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ResourceFlavor
  metadata: {name: gpu}
  spec: {nodeLabels: {pool: gpu}, topologyName: hall}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata: {name: lab}
  spec:
    namespaceSelector: {}
    resourceGroups:
      - coveredResources: [nvidia.com/gpu]
        flavors: [{name: gpu, resources: [{name: nvidia.com/gpu, nominalQuota: 64}]}]
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: LocalQueue
  metadata: {name: lab}
  spec: {clusterQueue: lab}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: ring, labels: {kueue.x-k8s.io/queue-name: lab}}
  spec:
    suspend: true
    parallelism: 3
    completions: 3
    completionMode: Indexed
    template:
      metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: rack}}
      spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}
