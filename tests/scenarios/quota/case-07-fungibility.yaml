about: The first flavor is taken by borrowing, unless the queue prefers to try the next.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor gold: {}
      ResourceFlavor tin: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          cohortName: metals
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: gold, resources: [{name: cpu, nominalQuota: 4}]}
                - {name: tin, resources: [{name: cpu, nominalQuota: 6}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      ClusterQueue sibling:
        spec:
          namespaceSelector: {}
          cohortName: metals
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: gold, resources: [{name: cpu, nominalQuota: 8}]}]
      LocalQueue sibling: {spec: {clusterQueue: sibling}}
      Pod running: {cpu: 3, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod first: {cpu: 3, priority: 9, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Admit first: {flavors: {main: {cpu: gold}}}]
  - delete: Pod first
    update: {ClusterQueue q: {spec: {flavorFungibility: {whenCanBorrow: TryNextFlavor}}}}
    add: {Pod second: {cpu: 3, priority: 9, labels: {kueue.x-k8s.io/queue-name: q}}}
    then:
      decisions: [Admit second: {flavors: {main: {cpu: tin}}}]
---
about: The next flavor is preferred to preemption, unless the queue says otherwise.
ignore: [Bind, Nominate, Inadmissible]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor gold: {}
      ResourceFlavor tin: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: gold, resources: [{name: cpu, nominalQuota: 4}]}
                - {name: tin, resources: [{name: cpu, nominalQuota: 6}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod running: {cpu: 3, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod first: {cpu: 3, priority: 9, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Admit first: {flavors: {main: {cpu: tin}}}]
  - delete: Pod first
    update: {ClusterQueue q: {spec: {flavorFungibility: {whenCanPreempt: MayStopSearch}}}}
    add: {Pod second: {cpu: 3, priority: 9, labels: {kueue.x-k8s.io/queue-name: q}}}
    run: 30s
    expect:
      decisions: [Evict running n for second, Admit second: {flavors: {main: {cpu: gold}}}]
