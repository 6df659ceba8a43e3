about: A blocked head that could never reclaim its quota keeps others from borrowing it.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue s:
        spec:
          namespaceSelector: {}
          cohortName: pair
          queueingStrategy: StrictFIFO
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 8}]}]
      LocalQueue s: {spec: {clusterQueue: s}}
      ClusterQueue z:
        spec:
          namespaceSelector: {}
          cohortName: pair
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0}]}]
      LocalQueue z: {spec: {clusterQueue: z}}
      Pod running: {cpu: 5, node: n, labels: {kueue.x-k8s.io/queue-name: s}}
      Pod head: {cpu: 6, labels: {kueue.x-k8s.io/queue-name: s}}
    run: 1s
  - add: {Pod borrower: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: z}}}
    run: 1h
    expect:
      decisions: [Inadmissible head, Inadmissible borrower: {message: "*held for a workload that comes first*"}]
  - update: {ClusterQueue s: {spec: {preemption: {reclaimWithinCohort: Any}}}}
    then:
      decisions: [Admit borrower]
