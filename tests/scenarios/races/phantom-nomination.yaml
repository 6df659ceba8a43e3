about: A nominated pod is deleted in flight. Neither its nomination nor its entry outlives the attempt.
subject: p
needs no replay: The pod in flight leaves the queue, so nothing is replayed to it.
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod low: {cpu: 4, node: a}
      Pod p: {cpu: 4, priority: 9}
    then:
      decisions: [Nominate p a, Evict low a for p]
  - update: {Node a: {labels: {woken: "yes"}}}
    begin: A
    expect:
      queue: {p: in-flight}
      # A workload is popped only in `decide`.
      workload:
        queue: {p: active}
  - delete: Pod p
    decide: A
    finish: A
    expect:
      decisions: []
      queue: {}
      metrics: {roadstead_nominated_pods: 0}
  - carry out: Evict low
    add: {Pod next: {cpu: 4}}
    run: 30s
    expect:
      decisions: [Bind next a]
---
about: A nominated pod is seen bound elsewhere after its attempt has failed, but before its flight ends.
subject: p
needs no replay: The pod in flight leaves the queue, so nothing is replayed to it.
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod low: {cpu: 4, node: a}
      Pod p: {cpu: 4, priority: 9}
    begin: A
    decide: A
    expect:
      decisions: [Nominate p a, Evict low a for p]
  - update: {Pod p: {node: elsewhere}}
    finish: A
    expect:
      queue: {}
      metrics: {roadstead_nominated_pods: 0}
---
about: A nominated pod is deleted at that point. The next pod gets its room.
subject: p
needs no replay: The pod in flight leaves the queue, so nothing is replayed to it.
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node a: {cpu: 4}
      Pod low: {cpu: 4, node: a}
      Pod p: {cpu: 4, priority: 9}
    begin: A
    decide: A
    expect:
      decisions: [Nominate p a, Evict low a for p]
  - delete: Pod p
    finish: A
    expect:
      queue: {}
      metrics: {roadstead_nominated_pods: 0}
  - carry out: Evict low
    add: {Pod next: {cpu: 4}}
    run: 30s
    expect:
      decisions: [Bind next a]
