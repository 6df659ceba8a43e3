about: A new node's not-ready taint is lifted before the waiting pod is retried.
subject: web
needs no replay: The pod is parked when the event comes.
ignore: [Unschedulable]
steps:
  - add:
      Node full: {cpu: 1}
      Pod occupant: {cpu: 1, node: full}
      Pod web: {cpu: 1}
    then:
      queue: {web: unschedulable}
  - add: {Node new: {cpu: 1, taints: [node.kubernetes.io/not-ready]}}
  - update: {Node new: {taints: []}}
    then:
      decisions: [Bind web new]
---
about: It is lifted while the pod is in flight.
subject: web
ignore: [Unschedulable]
steps:
  - add:
      Node full: {cpu: 1}
      Pod occupant: {cpu: 1, node: full}
      Pod web: {cpu: 1}
      Node new: {cpu: 1, taints: [node.kubernetes.io/not-ready]}
  - begin: attempt
    decide: attempt
  - update: {Node new: {taints: []}}
  - finish: attempt
    then:
      decisions: [Bind web new]
---
about: It is lifted long after the node came.
subject: web
needs no replay: The pod is parked when the event comes.
ignore: [Unschedulable]
steps:
  - add:
      Node full: {cpu: 1}
      Pod occupant: {cpu: 1, node: full}
      Pod web: {cpu: 1}
    run: 0
  - add: {Node new: {cpu: 1, taints: [node.kubernetes.io/not-ready]}}
    run: 1m
    expect:
      queue: {web: unschedulable}
  - update: {Node new: {taints: []}}
    then:
      decisions: [Bind web new]
