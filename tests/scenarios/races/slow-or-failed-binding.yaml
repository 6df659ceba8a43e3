about: An unconfirmed Bind holds its room for as long as it takes. Once refused, the room goes to one pod only.
subject: [first, second]
needs no replay: Whoever wants the room is parked when it is freed.
manual: [Bind]
steps:
  - add:
      Node a: {cpu: 1}
      Pod first: {cpu: 1}
      Pod second: {cpu: 1}
    then:
      decisions: [Bind first a, Unschedulable second]

  - run: 30m
    expect:
      decisions: []
      queue: {second: unschedulable}

  - refuse: Bind first
    then:
      decisions: [Bind second a]
      queue: {first: backoff}
      # A gang's member keeps its room, and is placed again.
      gang:
        decisions: []
        queue: {first: backoff, second: unschedulable}

  - run: 2s
    expect:
      decisions: [Unschedulable first]
      placed: {first: null, second: a}
      # Its admission is taken back, and it queues again.
      queued:
        decisions: [Unschedulable first, Inadmissible first: {reason: GangIncomplete}, Unschedulable first]
      gang:
        decisions: [Bind first a]
        placed: {first: a, second: null}
---
about: With no rival, the refused pod is bound again, but only after its error delay.
subject: web
needs no replay: A timer retries the pod.
manual: [Bind]
steps:
  - add:
      Node a: {cpu: 1}
      Pod web: {cpu: 1}
    then:
      decisions: [Bind web a]

  - refuse: Bind web
    run: 0.9s
    expect:
      decisions: []

  - run: 1.1s
    expect:
      decisions: [Bind web a]
---
about: The Bind is refused while the rival is in flight. The room goes to the rival.
subject: second
manual: [Bind]
steps:
  - add:
      Node a: {cpu: 1}
      Pod first: {cpu: 1}
    then:
      decisions: [Bind first a]

  - add: {Pod second: {cpu: 1}}
    begin: attempt
    decide: attempt
    expect:
      decisions: [Unschedulable second]

  - refuse: Bind first
    finish: attempt
    then:
      decisions: [Bind second a]
      queue: {first: backoff}
