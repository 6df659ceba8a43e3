about: What has quota but no nodes is not admitted, and nobody is evicted unless a node would open up.
steps:
  - add:
      Node n-{1..2}: {gpus: 4}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [nvidia.com/gpu]
              flavors: [{name: std, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod high-1: {gpus: 2, priority: 9, node: n-1, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod high-2: {gpus: 2, priority: 9, node: n-2, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod one:
        gpus: 1
        labels: &labels {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/pod-group-name: g}
        annotations: &annotations {kueue.x-k8s.io/pod-group-total-count: "2"}
      Pod three: {gpus: 3, labels: *labels, annotations: *annotations}
    then:
      decisions:
        - Inadmissible g: {short: nodes, message: "nodes are short: only 1 of the 2 pods*Insufficient nvidia.com/gpu."}
        - Unschedulable one
        - Unschedulable three: {reasons: {Insufficient nvidia.com/gpu: 2}}
      placed: {one: null, three: null}
      metrics:
        kueue_pending_workloads{status=inadmissible}: 1
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 4
  - delete: [Pod one, Pod three]
    update: {ClusterQueue q: {spec: {preemption: {withinClusterQueue: LowerPriority}}}}
    add:
      Pod low-1: {gpus: 2, node: n-1, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod low-2: {gpus: 2, node: n-2, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod four: {gpus: 4, priority: 5, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Inadmissible four: {short: quota, message: "*preempting would not help, as nodes are short*"}]
