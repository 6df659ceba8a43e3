about: A higher priority takes nominated room. When the nomination lapses, the pod that it blocked is woken.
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
