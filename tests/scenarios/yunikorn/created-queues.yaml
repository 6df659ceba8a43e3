about: Each created queue has the template's max, under its parent's, and goes when its pods have gone.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          placementrules: [{name: tag, value: namespace, create: true, parent: {name: fixed, value: teams}}]
          queues:
            - name: root
              childtemplate: {resources: {max: {vcore: 2}}}
              queues: [{name: teams, parent: true, resources: {max: {vcore: 3}}}]
steps:
  - add:
      Node n: {cpu: 9}
      Pod a/p{1..3}: {cpu: 1}
    then: {decisions: [Bind a/p1, Bind a/p2]}
  - add:
      Pod b/p{1..2}: {cpu: 1}
    then: {decisions: [Bind b/p1]}
  - restart:
    delete: [Pod b/p1, Pod b/p2, Pod a/p1]
    then: {decisions: [Bind a/p3]}
---
about: A namespace's annotations replace the template's limits, and may change. Unreadable ones stop its pods.
ignore: [Admit, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          placementrules: [{name: tag, value: namespace, create: true}]
          queues:
            - {name: root, childtemplate: {resources: {max: {vcore: 1}}}}
steps:
  - add:
      Node n: {cpu: 9}
      Namespace a: {annotations: {yunikorn.apache.org/namespace.quota: '{"cpu": "2"}'}}
      Pod a/p{1..3}: {cpu: 1}
    then: {decisions: [Bind a/p1, Bind a/p2, Inadmissible a/p3]}
  - update:
      Namespace a: {annotations: {yunikorn.apache.org/namespace.quota: '{"cpu": "lots"}'}}
    then:
      decisions:
        - Inadmissible a/p3: {message: "*namespace.quota: 'lots' is not a quantity*"}
  - update:
      Namespace a: {annotations: {yunikorn.apache.org/namespace.quota: '{"cpu": 4}', yunikorn.apache.org/namespace.maxApps: "1"}}
    add:
      Pod a/other: {cpu: 1, labels: {applicationId: other}}
    then:
      decisions:
        - Bind a/p3
        - Inadmissible a/other: {cause: LimitReached}
---
about: A created queue wins back the guarantee of its namespace, under the parent that the namespace names.
ignore: [Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          placementrules: [{name: tag, value: namespace, create: true, parent: {name: tag, value: namespace.parentqueue}}]
          queues:
            - name: root
              queues: [{name: labs, parent: true}, {name: default}]
steps:
  - add:
      Node n: {cpu: 2}
      Namespace a: {annotations: {yunikorn.apache.org/parentqueue: root.labs, yunikorn.apache.org/namespace.guaranteed: '{"cpu": 1}'}}
      Pod old-{1..2}: {cpu: 1, node: n}
      Pod a/new: {cpu: 1}
    run: 2m
    expect:
      decisions:
        - Nominate a/new n
        - Evict old-2
        - Admit a/new: {queue: root.labs.a}
        - Bind a/new
---
about: A created leaf and a created parent of one name are both served. A name that cannot be one is refused.
ignore: [Bind]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          placementrules: [{name: provided, create: true}]
          queues:
            - name: root
steps:
  - add:
      Node n: {cpu: 9}
      Pod short: {labels: {queue: a}}
      Pod long: {labels: {queue: root.a.b}}
      Pod dotted: {labels: {queue: a.b}}
      Pod odd: {annotations: {yunikorn.apache.org/queue: "a b"}}
      Pod none: {}
    then:
      decisions in any order:
        - Admit short: {queue: root.a}
        - Admit long: {queue: root.a.b}
        - Admit dotted: {queue: root.a_dot_b}
        - Inadmissible odd: {cause: PlacementFailed}
        - Inadmissible none: {cause: NoPlacementRule}
