about: The victim is slow, and other deletions wake the preemptor. It evicts nobody else.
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
  - delete: Pod tiny-1
    run: 20s
  - delete: Pod tiny-2
    run: 20s
    expect:
      decisions: []
      metrics:
        scheduler_schedule_attempts_total{result=unschedulable}: 3
  - delete: Pod victim
    then:
      decisions: [Bind high a]
---
about: The victim's deletion is seen before the broker has confirmed its Evict.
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
