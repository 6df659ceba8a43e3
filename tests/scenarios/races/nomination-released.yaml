about: A higher priority takes nominated room. When the nomination lapses, the pod that it blocked is woken.
subject: new-low
needs no replay: Whoever wants the room is parked when it is freed.
ignore: [Unschedulable]
settings: {queue: {batchSize: 1}}
steps:
  - add:
      Node a: {memory: 32Gi}
      Pod low: {memory: 10Gi, node: a}
      Pod mid: {memory: 25Gi, priority: 5}
    then:
      decisions: [Nominate mid a, Evict low a for mid]
  - add: {Pod high: {memory: 20Gi, priority: 9}}
    begin: high
    decide: high
    finish: high
    expect:
      decisions: [Bind high a]
  - delete: Pod low
    begin: mid
    add: {Pod new-low: {memory: 10Gi}}
    then:
      decisions: []
      queue: {mid: in-flight, new-low: unschedulable}
  - decide: mid
    finish: mid
    then:
      decisions: ["Nominate mid": {node: null}, Bind new-low a]
      queue: {mid: unschedulable}
---
about: The nomination lapses while the pod that it blocks is in flight.
subject: [mid, new-low]
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {memory: 32Gi}
      Pod low: {memory: 10Gi, node: a}
      Pod mid: {memory: 25Gi, priority: 5}
    then:
      decisions: [Nominate mid a, Evict low a for mid]
  - add: {Pod new-low: {memory: 10Gi}}
    begin: attempt
    decide: attempt
  - add: {Pod high: {memory: 10Gi, priority: 9, node: a}}
    then:
      decisions: ["Nominate mid": {node: null}]
      queue: {mid: unschedulable, new-low: in-flight}
  - finish: attempt
    then:
      decisions: [Bind new-low a]
