about: A leaf's own guarantee sets its ancestors' aside.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - name: org
                  resources: {guaranteed: {vcore: 12}}
                  queues:
                    - {name: a, resources: {guaranteed: {vcore: 4}}}
                    - {name: b}
steps:
  - add:
      Node n: {cpu: 8}
      Pod b{1..4}: {cpu: 2, node: n, labels: {queue: org.b}}
      Pod ask: {cpu: 2, labels: {queue: org.a}}
    run: 30s
    expect:
      decisions: [Nominate ask n, Evict b4 n for ask: {message: "*root.org.b has no guarantee*"}]
---
about: Without one, its sibling inherits what remains of the parent's.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - name: org
                  resources: {guaranteed: {vcore: 12}}
                  queues:
                    - {name: a}
                    - {name: b}
steps:
  - add:
      Node n: {cpu: 8}
      Pod b{1..4}: {cpu: 2, node: n, labels: {queue: org.b}}
      Pod ask: {cpu: 2, labels: {queue: org.a}}
    run: 10m
    expect: {decisions: []}
