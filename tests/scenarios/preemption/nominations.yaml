about: Two preemptors share the room of one large victim, which is evicted once.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 4, node: a}
      Pod high-{1..3}: {cpu: 2, priority: 9}
    run: 1m
    expect:
      decisions: [Nominate high-1 a, Evict victim, Nominate high-2 a, Bind high-1 a, Bind high-2 a]
      queue: {high-3: unschedulable}
---
about: A higher priority takes over a nomination and its victims, and the first preemptor looks again.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Pod on-a: {cpu: 4, node: a}
      Pod on-b: {cpu: 4, node: b, priority: 1}
      Pod mid: {cpu: 4, priority: 5}
    then:
      decisions: [Nominate mid a, Evict on-a]
  - add: {Pod high: {cpu: 4, priority: 9}}
    then:
      decisions: [Nominate high a, "Nominate mid": {node: null}, Nominate mid b, Evict on-b b for mid]
---
about: A nominated pod takes room that opens elsewhere, and its claim goes with it.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 2, node: a}
      Pod high: {cpu: 4, priority: 9}
      Pod small: {cpu: 2}
    then:
      decisions: [Nominate high a, Evict victim]
  - add: {Node b: {cpu: 4}}
    then:
      decisions: [Bind high b, Bind small a]
---
about: Losing the nominated node makes the preemptor plan again.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Pod on-a: {cpu: 4, node: a}
      Pod on-b: {cpu: 4, node: b}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: [Nominate high a, Evict on-a]
  - delete: Node a
    then:
      decisions: [Nominate high b, Evict on-b]
---
about: A restart between Evict and Bind keeps the room and costs no second victim.
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Pod on-a: {cpu: 2, node: a}
      Pod on-b: {cpu: 4, node: b, priority: 1}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: [Nominate high a, Evict on-a]
  - restart:
    add: {Pod small: {cpu: 2}}
    then:
      decisions: []
  - delete: Pod on-a
    then:
      decisions: [Bind high a]
---
about: After the state is lost, the nomination comes back from the pod's status.
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 2, node: a, metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}
      Pod rival: {cpu: 2, priority: 9, preemptionPolicy: Never}
      Pod high: {cpu: 4, priority: 9, status: {nominatedNodeName: a}}
    then:
      decisions: []
  - delete: Pod victim
    then:
      decisions: [Bind high a]
