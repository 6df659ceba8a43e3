about: A queue takes its nominal quota back from the most recently admitted borrower.
ignore: [Bind, Nominate]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue ash:
        spec:
          namespaceSelector: {}
          cohortName: wood
          preemption: {reclaimWithinCohort: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 6}]}]
      LocalQueue ash: {spec: {clusterQueue: ash}}
      ClusterQueue fir:
        spec:
          namespaceSelector: {}
          cohortName: wood
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]
      LocalQueue fir: {spec: {clusterQueue: fir}}
      Pod f1: {cpu: 4, priority: 9, labels: {kueue.x-k8s.io/queue-name: fir}}
      Pod f2: {cpu: 3, priority: 9, labels: {kueue.x-k8s.io/queue-name: fir}}
      Pod f3: {cpu: 3, priority: 9, labels: {kueue.x-k8s.io/queue-name: fir}}
    then:
      decisions: [Admit f1, Admit f2, Admit f3]
  - add:
      Pod seven: {cpu: 7, labels: {kueue.x-k8s.io/queue-name: ash}}
      Pod three: {cpu: 3, labels: {kueue.x-k8s.io/queue-name: ash}}
    then:
      decisions: [Inadmissible seven: {short: quota}, Inadmissible three: {short: quota}]
  - update: {ClusterQueue ash: {spec: {preemption: {reclaimWithinCohort: Any}}}}
    run: 30s
    expect:
      decisions:
        - Inadmissible three: {short: victims}
        - Evict f3 n for three: {reason: InCohortReclamation}
        - Admit three
