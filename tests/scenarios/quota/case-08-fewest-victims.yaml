about: A victim that turns out not to be needed is spared, and nobody goes if that would not be enough.
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 12}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod u: {cpu: 2, priority: 1, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod v: {cpu: 6, priority: 2, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod w: {cpu: 4, priority: 3, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod weak: {cpu: 6, priority: 2, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Inadmissible weak: {short: quota}]
      metrics:
        kueue_pending_workloads{status=inadmissible}: 1
  - add: {Pod strong: {cpu: 6, priority: 5, labels: {kueue.x-k8s.io/queue-name: q}}}
    run: 29s
    expect:
      decisions:
        - Inadmissible strong: {short: victims}
        - Nominate strong n
        - Evict v n for strong: {reason: InClusterQueue}
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 12
        roadstead_queue_reserved_quota: 6
  - restart:
    run: 1s
    expect:
      decisions: [Admit strong, Bind strong n]
