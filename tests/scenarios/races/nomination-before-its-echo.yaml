about: The victim leaves and its replacement is tried while the preemptor is still in flight.
subject: [high, replacement]
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 4, node: a}
      Pod high: {cpu: 4, priority: 9}
    begin: A
    decide: A
    expect:
      decisions: [Nominate high a, Evict victim a for high]
  - delete: Pod victim
    add: {Pod replacement: {cpu: 4}}
    update: {Pod high: {status: {phase: Pending}}}
    then:
      decisions: []
      queue: {high: in-flight, replacement: unschedulable}
  - finish: A
    then:
      decisions: [Bind high a]
      queue: {replacement: unschedulable}
