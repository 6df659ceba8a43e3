about: A member whose Bind is refused keeps its room and is placed again.
manual: [Bind]
ignore: [Unschedulable]
steps:
  - add: &gang
      Node n-{1..2}: {cpu: 1}
      PodGroup g: {spec: {minMember: 2}}
      Pod p-{1..2}: {cpu: 1, labels: {scheduling.x-k8s.io/pod-group: g}}
      Pod rival: {cpu: 1}
    then:
      decisions: [Admit g, Bind p-1 n-1, Bind p-2 n-2]
  - carry out: Bind p-1
    refuse: Bind p-2
    run: 5s
    expect:
      decisions: [Bind p-2 n-2]
  - carry out: Bind p-2
    run: 1h
    expect:
      decisions: []
---
about: If it then fits nowhere, the gang is rolled back at once.
manual: [Bind]
ignore: [Unschedulable]
steps:
  - add:
      Node n-{1..2}: {cpu: 1}
      PodGroup g: {spec: {minMember: 2}}
      Pod p-{1..2}: {cpu: 1, labels: {scheduling.x-k8s.io/pod-group: g}}
    run: 0
  - carry out: Bind p-1
    refuse: Bind p-2
    update: {Node n-2: {unschedulable: true}}
    run: 5s
    expect:
      decisions: [Admit g, "Bind p-{1..2}", Inadmissible g: {reason: GangIncomplete}, Evict p-1 n-1]
---
about: A spare member that fits nowhere does not have the gang rolled back while another's Bind is retried.
manual: [Bind]
ignore: [Unschedulable]
steps:
  - add:
      Node n-{1..2}: {cpu: 1}
      PodGroup g: {spec: {minMember: 2}}
      Pod p-{1..3}: {cpu: 1, labels: {scheduling.x-k8s.io/pod-group: g}}
    then:
      decisions: [Admit g, Bind p-1 n-1, Bind p-2 n-2]
  - carry out: Bind p-1
    refuse: Bind p-2
    add: {Pod p-4: {cpu: 1, labels: {scheduling.x-k8s.io/pod-group: g}}}
    run: 5s
    expect:
      decisions: [Bind p-2 n-2]
---
about: Nor when a member is deleted as it starts, and a spare one that has yet to be tried can take its place.
manual: [Bind]
ignore: [Unschedulable]
settings: {queue: {batchSize: 1}}
steps:
  - add:
      Node n-{1..2}: {cpu: 1}
      PodGroup g: {spec: {minMember: 2}}
      Pod p-{1..2}: {cpu: 1, labels: {scheduling.x-k8s.io/pod-group: g}}
    then:
      decisions: [Admit g, Bind p-1 n-1, Bind p-2 n-2]
  - carry out: Bind p-1
    add:
      Pod huge: {cpu: 9, labels: {scheduling.x-k8s.io/pod-group: g}}
      Pod p-3: {cpu: 1, labels: {scheduling.x-k8s.io/pod-group: g}}
    delete: Pod p-2
    run: 5s
    expect:
      decisions: [Bind p-3 n-2]
---
about: A member that is preempted, and whose Bind is then refused, does not take its room back.
manual: [Bind, Evict]
ignore: [Admit, Unschedulable, Nominate]
steps:
  - add:
      Node a: {cpu: 2, labels: {big: "yes"}}
      Pod other: {cpu: 1, node: a, priority: 1}
      PodGroup g: {apiVersion: scheduling.x-k8s.io/v1alpha1, spec: {minMember: 2}}
      Pod g-1: {cpu: 1, labels: {scheduling.x-k8s.io/pod-group: g}}
      Pod g-{2..3}: {labels: {scheduling.x-k8s.io/pod-group: g}}
    then:
      decisions in any order: ["Bind g-{1..3} a"]
  - add: {Pod rush: {cpu: 1, priority: 9}}
    then:
      decisions: [Evict g-1 a]
  - refuse: Bind g-1
    run: 5s
    expect:
      decisions: [Bind rush a]
