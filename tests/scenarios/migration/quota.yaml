about: A queued pod is not evicted while its queue would keep the replacement waiting.
ignore: [Inadmissible, Admit, Unschedulable]
steps:
  - add:
      Node n{1..2}: {cpu: 4}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          stopPolicy: Hold
          resourceGroups: &ample
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 20}]}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod web-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/web, labels: {kueue.x-k8s.io/queue-name: q}}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    run: 10s
    expect:
      decisions:
        - Migration move Pending
        - Migration move Running: {node: null, message: its queue might not admit a replacement}
  - update:
      ClusterQueue q: {spec: {stopPolicy: None}}
      LocalQueue q: {spec: {stopPolicy: Hold}}
    run: 10s
    expect: {decisions: []}
  - update:
      ClusterQueue q: {spec: {namespaceSelector: {matchLabels: {team: red}}}}
      LocalQueue q: {spec: {stopPolicy: None}}
    run: 10s
    expect: {decisions: []}
  # The quota is cut to less than what runs.
  - add: {Namespace default: {labels: {team: red}}}
    update:
      ClusterQueue q:
        spec:
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 1}]}]}
    run: 10s
    expect: {decisions: []}
  # The replacement does not queue behind a head that blocks all others.
  - update: {ClusterQueue q: {spec: {queueingStrategy: StrictFIFO, resourceGroups: *ample}}}
    add: {Pod blocked-head: {cpu: 6, labels: {kueue.x-k8s.io/queue-name: q}}}
    run: 1m
    expect:
      decisions: [Migration move Running n2, Evict web-1, Bind web-1-r1 n2, Migration move Succeeded n2]
---
about: Moves for a queued pod go on, though the first one briefly uses the quota that it needs.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Migration, Inadmissible, Admit, Unschedulable]
steps:
  - add:
      Node n{1..3}: {cpu: 4}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 6}]}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod a-1: {cpu: 3, node: n1, owner: ReplicaSet/a}
      Pod b-1: {cpu: 3, node: n2, owner: ReplicaSet/b}
      Pod a-2: {cpu: 1, node: n3, owner: ReplicaSet/a, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod b-2: {cpu: 1, node: n3, owner: ReplicaSet/b, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod big: {cpu: 4, labels: {kueue.x-k8s.io/queue-name: q}}
    run: 2m
    expect:
      decisions in any order:
        - Evict a-2 n3 for big
        - Evict b-2 n3 for big
        - Bind a-2-r1
        - Bind b-2-r1
        - Bind big n3
---
about: A moved pod's replacement is as old as it was, so a pod that came between them cannot preempt it as newer.
ignore: [Migration, Inadmissible, Admit, Unschedulable]
steps:
  - add:
      Node n{1..2}: {cpu: 4}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerOrNewerEqualPriority}
          resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod web-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/web, labels: {kueue.x-k8s.io/queue-name: q}}
    run: 1m
  - add: {Pod later: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q}}}
    run: 1m
  - add: {PodMigrationJob move: {spec: {podRef: {name: web-1}}}}
    run: 10m
    restart:
  - run: 10m
    expect:
      decisions: [Evict web-1 n1, Bind web-1-r1 n2]
---
about: A replacement that has lost its node is told so, although a preemptor's hold overdraws its quota.
manual: [Evict]
ignore: [Migration, Admit, Unschedulable, Nominate, Evict]
steps:
  - add:
      Node n{1..2}: {cpu: 1}
      Node big: {cpu: 2, taints: [big]}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          cohortName: all
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 1}]}]}
      ClusterQueue other:
        spec:
          namespaceSelector: {}
          cohortName: all
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      LocalQueue other: {spec: {clusterQueue: other}}
      Pod web-1: {cpu: 1, node: n1, owner: ReplicaSet/web, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod web-0: {node: big, owner: ReplicaSet/web}
      Pod low: {cpu: 2, node: big, labels: {kueue.x-k8s.io/queue-name: other}}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    run: 1s
  - add: {Pod high: {cpu: 2, priority: 1, tolerates: [big], labels: {kueue.x-k8s.io/queue-name: other}}}
    then:
      decisions: [Inadmissible high: {cause: AwaitsVictims}]
  - delete: Pod web-1
    add:
      Pod web-2: {cpu: 1, owner: ReplicaSet/web, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod intruder-1: {cpu: 1, node: n1}
      Pod intruder-2: {cpu: 1, node: n2}
    then:
      decisions: [Inadmissible web-2: {cause: NoRoom}]
  - delete: Pod intruder-2
    then:
      decisions: [Bind web-2 n2]
