about: Hold admits nothing, HoldAndDrain also evicts, and None resumes.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 9}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod g: {cpu: 4, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Admit g]
  - update: {ClusterQueue q: {spec: {stopPolicy: Hold}}}
    add: {Pod h: {cpu: 3, labels: {kueue.x-k8s.io/queue-name: q}}}
    then:
      decisions: [Inadmissible h: {short: queue, message: "ClusterQueue 'q' is stopped (Hold)"}]
      placed: {g: n}
      metrics: {kueue_pending_workloads: 1}
  - update: {ClusterQueue q: {spec: {stopPolicy: HoldAndDrain}}}
    run: 29s
    expect:
      decisions: [Evict g n: {reason: ClusterQueueStopped, for: null}, Inadmissible h]
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 4
  - run: 1s
    expect:
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 0
  - update: {ClusterQueue q: {spec: {stopPolicy: None}}}
    then:
      decisions: [Admit h]
