about: Priority preemption takes members above the minimum one by one, and then the rest whole.
ignore: [Unschedulable, Nominate]
steps:
  - add:
      Node n-{1..3}: {cpu: 1}
      PodGroup g: {spec: {minMember: 2}}
      Pod p-1: {cpu: 1, node: n-1, labels: &in {scheduling.x-k8s.io/pod-group: g}}
      Pod p-2: {cpu: 1, node: n-2, labels: *in}
      Pod p-3: {cpu: 1, node: n-3, labels: *in}
      Pod first: {cpu: 1, priority: 5}
    run: 30s
    expect:
      decisions: [Evict p-1 n-1 for first, Bind first n-1]
  - add: {Pod second: {cpu: 1, priority: 5}}
    run: 30s
    expect:
      decisions: [Evict p-2, Evict p-3, Inadmissible g: {reason: Preempted}, Bind second]
---
about: A gang preempts only if all of it then fits.
ignore: [Unschedulable, Nominate]
steps:
  - add:
      Node n-{1..2}: {cpu: 1}
      PodGroup g: {spec: {minMember: 2}}
      Pod low: {cpu: 1, node: n-1}
      Pod high: {cpu: 1, node: n-2, priority: 9}
      Pod p-{1..2}: {cpu: 1, priority: 5, labels: {scheduling.x-k8s.io/pod-group: g}}
    then:
      decisions: [Inadmissible g: {short: nodes}]
  - delete: Pod high
    run: 30s
    expect:
      decisions: [Inadmissible g: {short: victims}, Evict low n-1 for g, Admit g, "Bind p-{1..2}"]
---
about: A member's refused eviction is issued again, so that no part of the gang is left.
manual: [Evict]
settings: {preemption: {refusalRetrySeconds: 5}}
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          stopPolicy: HoldAndDrain
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      PodGroup g: {spec: {minMember: 2}}
      Pod p-{1..2}: {cpu: 1, node: n, labels: {kueue.x-k8s.io/queue-name: q, scheduling.x-k8s.io/pod-group: g}}
    then:
      decisions: [Inadmissible g: {reason: ClusterQueueStopped}, "Evict p-{1..2}"]
  - carry out: Evict p-1
    refuse: Evict p-2
    run: 5s
    expect:
      decisions: [Evict p-2: {reason: ClusterQueueStopped}]
---
about: Nobody is evicted for a gang whose first member needs the pod that a later one would preempt.
ignore: [Unschedulable]
steps:
  - add:
      Node n: {cpu: 3, labels: {zone: z}}
      Pod anchor: {cpu: 1, node: n, labels: {app: anchor}}
      PodGroup g: {spec: {minMember: 2}}
      Pod leaning:
        cpu: 2
        priority: 9
        labels: {scheduling.x-k8s.io/pod-group: g}
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {labelSelector: {matchLabels: {app: anchor}}, topologyKey: zone}
      Pod other: {cpu: 1, priority: 9, labels: {scheduling.x-k8s.io/pod-group: g}}
    run: 2m
    expect:
      decisions: [Inadmissible g: {short: nodes}]
---
about: A member that is found running while its gang is evicted goes too, so that the gang can start again.
manual: [Evict]
ignore: [Unschedulable, Nominate, Inadmissible]
steps:
  - add:
      Node n: {cpu: 2}
      Node spare: {cpu: 1}
      PodGroup g: {spec: {minMember: 2}}
      Pod old-{1..2}: {cpu: 1, node: n, labels: {scheduling.x-k8s.io/pod-group: g}}
      Pod urgent: {cpu: 2, priority: 9}
    then:
      decisions in any order: ["Evict old-{1..2} n"]
  - add:
      Pod late: {cpu: 1, node: spare, labels: {scheduling.x-k8s.io/pod-group: g}}
    then:
      decisions: [Evict late spare]
---
about: A replacement that was nominated gives that room up when its gang loses its admission.
manual: [Evict]
ignore: [Unschedulable, Inadmissible]
steps:
  - add:
      Node n-{1..2}: {cpu: 1}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - {coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod p-{1..2}: &member
        cpu: 1
        priority: 5
        labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/pod-group-name: g}
        annotations: {kueue.x-k8s.io/pod-group-total-count: "2"}
    then:
      decisions: [Admit g, Bind p-1 n-1, Bind p-2 n-2]
  - delete: Pod p-2
    add:
      Pod low: {cpu: 1, node: n-2}
      Pod p-3: *member
    then:
      decisions: [Nominate p-3 n-2, Evict low n-2]
  - update: {ClusterQueue q: {spec: {stopPolicy: HoldAndDrain}}}
    then:
      decisions: [Evict p-1 n-1, Nominate p-3: {node: null}]
      metrics: {roadstead_nominated_pods: 0}
