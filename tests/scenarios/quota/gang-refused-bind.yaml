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
