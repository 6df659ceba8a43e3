about: A nominated pod is deleted. Its room is freed once, and the pod that it blocked is woken.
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
