about: The victim is slow, and other deletions wake the preemptor. It evicts nobody else.
subject: high
needs no replay: The pod is parked when the event comes.
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Pod victim: {cpu: 4, node: a}
      Pod tiny-{1..2}: {node: a}
      Pod spare: {cpu: 4, node: b, priority: 1}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: [Nominate high a, Evict victim a for high]
      attempts: {high: "*"}
  - delete: Pod tiny-1
    run: 20s
  - delete: Pod tiny-2
    run: 20s
    expect:
      decisions: []
      attempts: {high: 2}
      # Its room is counted first, and these deletions add none.
      gang:
        attempts: {high: 0}
      plain:
        metrics:
          scheduler_schedule_attempts_total{result=unschedulable}: 3
  - delete: Pod victim
    then:
      decisions: [Bind high a]
---
about: The victim's deletion is seen before the broker has confirmed its Evict.
subject: high
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 4, node: a}
      Pod high: {cpu: 4, priority: 9}
    begin: A
    decide: A
    delete: Pod victim
    finish: A
    then:
      decisions: [Nominate high a, Evict victim a for high, Bind high a]
---
about: The victim was already gone, so the executor refuses its Evict. The preemptor still lands.
subject: high
needs no replay: The pod is parked when the event comes.
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 4, node: a}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: [Nominate high a, Evict victim a for high]
  - refuse: Evict victim
    then:
      decisions: ["Nominate high": {node: null}]
  - delete: Pod victim
    then:
      decisions: [Bind high a]
---
about: The slow victim goes at last, while a retry is in flight. That retry evicts nobody else.
subject: high
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Pod victim: {cpu: 4, node: a}
      Pod tiny: {node: a}
      Pod spare: {cpu: 4, node: b, priority: 1}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: [Nominate high a, Evict victim a for high]
  # The deletion wakes a pod, and the update a gang.
  - delete: Pod tiny
    update: {Pod high: {tolerates: [dedicated]}}
    begin: retry
    decide: retry
    expect:
      queue: {high: in-flight}
  - delete: Pod victim
    finish: retry
    then:
      decisions: [Bind high a]
---
about: The Evict is refused, and the victim's deletion is seen while the retry is in flight.
subject: high
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod victim: {cpu: 4, node: a}
      Pod high: {cpu: 4, priority: 9}
    then:
      decisions: [Nominate high a, Evict victim a for high]
  - refuse: Evict victim
    begin: retry
    decide: retry
    expect:
      decisions: ["Nominate high": {node: null}]
      queue: {high: in-flight}
  - delete: Pod victim
    finish: retry
    then:
      decisions: [Bind high a]
