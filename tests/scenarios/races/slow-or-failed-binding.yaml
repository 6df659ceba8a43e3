about: An unconfirmed Bind holds its room for as long as it takes. Once refused, the room goes to one pod only.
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

  - run: 2s
    expect:
      decisions: [Unschedulable first]
      placed: {first: null, second: a}
---
about: With no rival, the refused pod is bound again, but only after its error delay.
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
