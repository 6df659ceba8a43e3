about: A running pod's next event bears another uid. That is a deletion and an arrival.
subject: [web, waiter]
needs no replay: Whoever wants the room is parked when it is freed.
steps:
  - add:
      Node a: {cpu: 2}
      Pod web: {uid: one, cpu: 2, node: a}
      Pod waiter: {cpu: 1}
    then:
      decisions: [Unschedulable waiter]

  - add:
      - type: MODIFIED
        object:
          kind: Pod
          metadata: {name: web, uid: two}
          spec: {containers: [{resources: {requests: {cpu: 1}}}]}
    then:
      decisions in any order:
        - Bind waiter a
        - Bind web a: {uid: two}
---
about: That event comes while the pod that wants the room is in flight.
subject: [web, waiter]
steps:
  - add:
      Node a: {cpu: 2}
      Pod web: {uid: one, cpu: 2, node: a}
      Pod waiter: {cpu: 1}
  - begin: attempt
    decide: attempt
    expect:
      decisions: [Unschedulable waiter]

  - add:
      - type: MODIFIED
        object:
          kind: Pod
          metadata: {name: web, uid: two}
          spec: {containers: [{resources: {requests: {cpu: 1}}}]}
  - finish: attempt
    then:
      decisions in any order:
        - Bind waiter a
        - Bind web a: {uid: two}
