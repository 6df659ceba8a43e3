about: A pod is deleted before its Bind is confirmed. Its room is freed exactly once.
subject: [assumed, "waiter-{1..2}"]
needs no replay: Whoever wants the room is parked when it is freed.
manual: [Bind]
steps:
  - add:
      Node a: {cpu: 1}
      Pod assumed: {cpu: 1}
      Pod waiter-{1..2}: {cpu: 1}
    then:
      decisions: [Bind assumed a, Unschedulable waiter-1, Unschedulable waiter-2]

  - delete: Pod assumed
    then:
      decisions: [Bind waiter-1 a]

  # The executor finds the pod gone, and says so.
  - refuse: Bind assumed
    then:
      decisions: []
      queue: {waiter-2: unschedulable}
---
about: A pod is seen running on another node than its Bind named. The watch wins.
subject: [assumed, "waiter-{1..2}"]
needs no replay: Whoever wants the room is parked when it is freed.
manual: [Bind]
steps:
  - add:
      Node a: {cpu: 1}
      Node b: {cpu: 1, unschedulable: true}
      Pod assumed: {cpu: 1}
      Pod waiter-{1..2}: {cpu: 1}
    then:
      decisions: [Bind assumed a, Unschedulable waiter-1, Unschedulable waiter-2]

  - update:
      Pod assumed: {node: b}
    then:
      decisions: [Bind waiter-1 a]
      placed: {assumed: b}

  - delete: Pod assumed
    then:
      decisions: []
      queue: {waiter-2: unschedulable}
---
about: The pod is deleted while the one that wants its room is in flight.
subject: [assumed, waiter]
manual: [Bind]
steps:
  - add:
      Node a: {cpu: 1}
      Pod assumed: {cpu: 1}
    then:
      decisions: [Bind assumed a]
  - add: {Pod waiter: {cpu: 1}}
  - begin: attempt
    decide: attempt
    expect:
      decisions: [Unschedulable waiter]
  - delete: Pod assumed
  - finish: attempt
    then:
      decisions: [Bind waiter a]
---
about: It is seen on the other node while the pod that wants its room is in flight.
subject: [assumed, waiter]
manual: [Bind]
steps:
  - add:
      Node a: {cpu: 1}
      Node b: {cpu: 1, unschedulable: true}
      Pod assumed: {cpu: 1}
    then:
      decisions: [Bind assumed a]
  - add: {Pod waiter: {cpu: 1}}
  - begin: attempt
    decide: attempt
    expect:
      decisions: [Unschedulable waiter]
  - update: {Pod assumed: {node: b}}
  - finish: attempt
    then:
      decisions: [Bind waiter a]
