about: A nominated pod is deleted. Its room is freed once, and the pod that it blocked is woken.
subject: [high, "small-{1..2}"]
needs no replay: Whoever wants the room is parked when it is freed.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 2, node: a}
      Pod high: {cpu: 4, priority: 9}
      Pod small-{1..2}: {cpu: 2}
    then:
      decisions: [Nominate high a, Evict victim a for high]
  - delete: Pod high
    then:
      decisions: [Bind small-1 a]
      queue: {small-2: unschedulable}
---
about: The same, when it is seen bound to another node.
subject: [high, "small-{1..2}"]
needs no replay: Whoever wants the room is parked when it is freed.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 2, node: a}
      Pod high: {cpu: 4, priority: 9}
      Pod small-{1..2}: {cpu: 2}
    then:
      decisions: [Nominate high a, Evict victim a for high]
  - update: {Pod high: {node: b}}
    then:
      decisions: [Bind small-1 a]
      queue: {small-2: unschedulable}
---
about: The nominated pod is deleted while the pod that it blocks is in flight.
subject: [high, small]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 2, node: a}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: [Nominate high a, Evict victim a for high]
  - add: {Pod small: {cpu: 2}}
  - begin: attempt
    decide: attempt
    expect:
      queue: {high: unschedulable, small: in-flight}
  - delete: Pod high
  - finish: attempt
    then:
      decisions: [Bind small a]
---
about: It is seen bound to another node while the pod that it blocks is in flight.
subject: [high, small]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 2, node: a}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: [Nominate high a, Evict victim a for high]
  - add: {Pod small: {cpu: 2}}
  - begin: attempt
    decide: attempt
    expect:
      queue: {high: unschedulable, small: in-flight}
  - update: {Pod high: {node: b}}
  - finish: attempt
    then:
      decisions: [Bind small a]
