about: A group that spans queued Jobs is bound whole or not at all, and is evicted whole.
ignore: [Unschedulable, Nominate]
steps:
  - add:
      Node n: {cpu: 8}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod earlier: {cpu: 2, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      PodGroup g: {spec: {minMember: 2}}
      Job leader: &job
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          template:
            metadata: {labels: {scheduling.x-k8s.io/pod-group: g}}
            spec: {containers: [{resources: {requests: {cpu: 2}}}]}
      Job worker: *job
    run: 5m
    expect:
      decisions: [Inadmissible g: {short: quota}]
      warnings: []
  - delete: Pod earlier
    then:
      decisions: [Admit g, Bind leader-00001, Bind worker-00001]
  - add: {Pod urgent: {cpu: 2, priority: 9, labels: {kueue.x-k8s.io/queue-name: q}}}
    run: 5m
    expect:
      placed: {urgent: n, leader-00001: null, worker-00001: null, leader-00001-r1: null, worker-00001-r1: null}
---
about: A group that only the pods name cannot be known of in time, and is warned of once.
steps:
  - add:
      Node n: {cpu: 8}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod first-1: {cpu: 2, owner: Job/first, labels: {scheduling.x-k8s.io/pod-group: g}}
      Job first: &job
        labels: {kueue.x-k8s.io/queue-name: q}
        spec: {template: {spec: {containers: [{resources: {requests: {cpu: 2}}}]}}}
    then: {warnings: []}
  - delete: Job first
    add:
      Pod leader-1: {cpu: 2, owner: Job/leader, labels: {scheduling.x-k8s.io/pod-group: g}}
      Job leader: *job
    then: {warnings: []}
  - add:
      Pod workers-1: {cpu: 2, owner: Job/workers, labels: {scheduling.x-k8s.io/pod-group: g}}
      Job workers: *job
    then:
      warnings: ["pod group 'default/g' spans the Jobs 'default/leader' and 'default/workers'*pod templates*docs/gangs.md*"]
  - run: 5m
    update: {Job workers: {spec: {parallelism: 2}}}
    then: {warnings: []}
