about: An edit of another queue does not hand a preemptor's room to older work.
manual: [Evict]
ignore: [Inadmissible, Unschedulable, Admit]
steps:
  - add:
      Node n: {cpu: 2}
      ResourceFlavor std: {}
      ClusterQueue owner:
        spec:
          namespaceSelector: {}
          cohortName: all
          preemption: {reclaimWithinCohort: Any}
          resourceGroups: &two
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]}
      ClusterQueue borrower:
        spec:
          namespaceSelector: {}
          cohortName: all
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0}]}]}
      LocalQueue owner: {spec: {clusterQueue: owner}}
      LocalQueue borrower: {spec: {clusterQueue: borrower}}
      Pod victim: {cpu: 2, node: n, labels: {kueue.x-k8s.io/queue-name: borrower}}
      ClusterQueue apart: {spec: {namespaceSelector: {}, resourceGroups: *two}}
      LocalQueue apart: {spec: {clusterQueue: apart}}
      Pod older: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: apart}}
    run: 1s
  - add: {Pod preemptor: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: owner}}}
    then:
      decisions: [Nominate preemptor n, Evict victim n for preemptor]
  - add: {ClusterQueue new: {spec: {namespaceSelector: {}}}}
    delete: Pod victim
    then:
      decisions: [Bind preemptor n]
---
about: A preemptor gives up its room when its quota is taken away.
manual: [Evict]
ignore: [Inadmissible, Unschedulable, Admit]
steps:
  - add:
      Node n: {cpu: 2}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod victim: {cpu: 2, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod plain: {cpu: 2}
      Pod preemptor: {cpu: 2, priority: 1, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Nominate preemptor n, Evict victim n for preemptor]
  - update:
      ClusterQueue q:
        spec:
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 1}]}]}
    delete: Pod victim
    run: 10s
    expect:
      placed: {plain: n, preemptor: null}
---
about: A preemptor leaves a flavor that has been tainted, and is charged for what its queue has begun to count.
manual: [Evict]
ignore: [Inadmissible, Unschedulable, Nominate, Evict, Bind]
steps:
  - add:
      Node n: {cpu: 2}
      ResourceFlavor first: {}
      ResourceFlavor second: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - &cpus
              coveredResources: [cpu]
              flavors:
                - {name: first, resources: [{name: cpu, nominalQuota: 4}]}
                - {name: second, resources: [{name: cpu, nominalQuota: 4}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod victim: {cpu: 2, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod high: {cpu: 2, priority: 1, labels: {kueue.x-k8s.io/queue-name: q}}
    run: 1s
  - update: {ResourceFlavor first: {spec: {nodeTaints: [{key: spot, effect: NoSchedule}]}}}
    delete: Pod victim
    then:
      decisions: [Admit high: {flavors: {main: {cpu: second}}}]
  - add: {Pod higher: {cpu: 2, priority: 2, labels: {kueue.x-k8s.io/queue-name: q}}}
    run: 1s
  - add: {ResourceFlavor seats: {}}
    update:
      ClusterQueue q:
        spec:
          resourceGroups:
            - *cpus
            - {coveredResources: [pods], flavors: [{name: seats, resources: [{name: pods, nominalQuota: 9}]}]}
    delete: Pod high
    then:
      decisions: [Admit higher: {flavors: {main: {cpu: second, pods: seats}}}]
