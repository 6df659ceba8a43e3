about: Room is freed while a pod is in flight. The pod is in no waiting place then, but it is still retried.
subject: web
steps:
  - add:
      Node a: {cpu: 1}
      Pod occupant: {cpu: 1, node: a}
      Pod web: {cpu: 1}

  - begin: attempt
    decide: attempt
    expect:
      decisions: [Unschedulable web]

  - delete: Pod occupant
    expect:
      queue: {web: in-flight}
      stored events: 1

  - finish: attempt
    expect:
      queue: {web: backoff}
      stored events: 0

  - then:
      decisions: [Bind web a]
      queue: {}
---
about: An event that cannot help leaves the pod parked.
subject: web
needs no replay: Nothing is to be woken.
steps:
  - add:
      Node a: {cpu: 1}
      Pod occupant: {cpu: 1, node: a}
      Pod web: {cpu: 1}

  - begin: attempt
    decide: attempt

  - update:
      Node a: {annotations: {note: repainted}}

  - finish: attempt
    run: 1h
    expect:
      decisions: [Unschedulable web]
      queue: {web: unschedulable}
      attempts: {web: 1}
      plain:
        metrics: {scheduler_schedule_attempts_total: 1}
