about: A queue may preempt in order to borrow, but only workloads up to its threshold.
ignore: [Bind, Nominate, Inadmissible]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      Cohort pool:
        spec:
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 10}]}]
      ClusterQueue hi:
        spec:
          namespaceSelector: {}
          cohortName: pool
          preemption:
            reclaimWithinCohort: Any
            borrowWithinCohort: {policy: LowerPriority, maxPriorityThreshold: 20}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0}]}]
      LocalQueue hi: {spec: {clusterQueue: hi}}
      ClusterQueue lo:
        spec:
          namespaceSelector: {}
          cohortName: pool
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0}]}]
      LocalQueue lo: {spec: {clusterQueue: lo}}
      Pod m: {cpu: 4, priority: 20, node: n, labels: {kueue.x-k8s.io/queue-name: lo}}
      Pod n: {cpu: 6, priority: 30, node: n, labels: {kueue.x-k8s.io/queue-name: lo}}
      Pod five: {cpu: 5, priority: 50, labels: {kueue.x-k8s.io/queue-name: hi}}
    then:
      decisions: []
  - add: {Pod four: {cpu: 4, priority: 50, labels: {kueue.x-k8s.io/queue-name: hi}}}
    run: 30s
    expect:
      decisions: [Evict m n for four: {reason: InCohortReclaimWhileBorrowing}, Admit four]
