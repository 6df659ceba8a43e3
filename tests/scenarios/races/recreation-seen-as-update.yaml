about: A running pod's next event bears another uid. That is a deletion and an arrival.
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
