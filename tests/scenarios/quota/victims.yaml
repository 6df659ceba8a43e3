about: With quota to spare, victims are chosen for the node that they open up.
ignore: [Nominate, Inadmissible, Admit]
steps:
  - add:
      Node n-{1..2}: {cpu: 4}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 100}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod lowest: {cpu: 2, priority: 1, node: n-1, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod fixed: {cpu: 2, priority: 9, node: n-1, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod low: {cpu: 4, priority: 2, node: n-2, owner: ReplicaSet/low, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod high: {cpu: 4, priority: 5, labels: {kueue.x-k8s.io/queue-name: q}}
    run: 1s
  # What was freed is not for one that outranks the preemptor but could not have preempted.
  - add: {Pod timid: {cpu: 4, priority: 7, preemptionPolicy: Never}}
    run: 1m
    expect:
      decisions in any order: [Evict low n-2 for high, Bind high n-2, Unschedulable timid, Unschedulable low-r1]
---
about: A queued pod preempts pods outside quota by priority, but queued ones only as its queue allows.
ignore: [Nominate, Inadmissible, Admit, Unschedulable]
steps:
  - add:
      Node n-{1..2}: {cpu: 1}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 100}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod queued: {cpu: 1, node: n-1, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod plain: {cpu: 1, priority: 1, node: n-2}
      Pod high-{1..2}: {cpu: 1, priority: 5, labels: {kueue.x-k8s.io/queue-name: q}}
    run: 1m
    expect:
      decisions: [Evict plain n-2 for high-1: {reason: Preempted}, Bind high-1 n-2]
---
about: A victim that never leaves stops counting against quota, and a refused eviction is planned around.
manual: [Evict]
ignore: [Nominate, Inadmissible, Bind]
settings: {preemption: {victimTimeoutSeconds: 10, refusalRetrySeconds: 600}}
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
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod a: {cpu: 1, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod b: {cpu: 1, priority: 1, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod high: {cpu: 1, priority: 5, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Evict a]
  - refuse: Evict a
    run: 39s
    expect:
      decisions: [Evict b]
  - run: 1s
    expect:
      decisions: [Admit high]
      warnings: ["pod default/b was evicted but has not left*"]
---
about: With blockAdmission, nothing is admitted until what came before is ready.
manual: [Bind]
settings: {quota: {waitForPodsReady: {blockAdmission: true}}}
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 10}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod p-{1..2}: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Admit p-1, Bind p-1]
  - carry out: Bind p-1
    then:
      decisions: [Admit p-2, Bind p-2]
---
about: Quota that a borrower has only reserved is reclaimed before the borrower is bound.
ignore: [Unschedulable, Nominate, Inadmissible, Admit]
steps:
  - add:
      Node n: {cpu: 8}
      ResourceFlavor std: {}
      ClusterQueue owner:
        spec:
          namespaceSelector: {}
          cohortName: c
          preemption: {reclaimWithinCohort: Any}
          resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]}]
      ClusterQueue guest:
        spec:
          namespaceSelector: {}
          cohortName: c
          preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority}}
          resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0}]}]}]
      LocalQueue owner: {spec: {clusterQueue: owner}}
      LocalQueue guest: {spec: {clusterQueue: guest}}
      Pod low: {cpu: 2, node: n, labels: {kueue.x-k8s.io/queue-name: guest}}
      Pod high: {cpu: 2, priority: 9, labels: {kueue.x-k8s.io/queue-name: guest}}
    run: 10s
  - add: {Pod rightful: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: owner}}}
    run: 2m
    expect:
      decisions: [Evict low n for high, Bind rightful n]
