about: After the delay the two newest pods go, and their replacements do not get the room.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue, resources: {guaranteed: {vcore: 6}}}
                - {name: red, resources: {guaranteed: {vcore: 4}}}
steps:
  - add:
      Node n: {cpu: 10}
      Pod b{1..5}: {cpu: 2, node: n, owner: ReplicaSet/blue, labels: {queue: blue}}
      Pod ask: {cpu: 4, labels: {queue: red}}
    run: 29s
    expect: {decisions: []}
  - restart:
    run: 1s
    expect:
      decisions:
        - Nominate ask n
        - Evict b5 n for ask:
            reason: GuaranteeReclaimed
            message: "*root.blue is over its guarantee by 4 of cpu, and queue root.red is under its guarantee"
        - Evict b4 n for ask: {message: "*root.blue is over its guarantee by 2 of cpu*"}
  - restart:
    run: 10m
    expect: {decisions: [Bind ask n]}
---
about: An ask above the guarantee evicts nothing.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue, resources: {guaranteed: {vcore: 6}}}
                - {name: red, resources: {guaranteed: {vcore: 4}}}
steps:
  - add:
      Node n: {cpu: 10}
      Pod b{1..5}: {cpu: 2, node: n, owner: ReplicaSet/blue, labels: {queue: blue}}
      Pod ask: {cpu: 5, labels: {queue: red}}
    run: 10m
    expect: {decisions: []}
---
about: Nor does a queue with no guarantee.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue, resources: {guaranteed: {vcore: 6}}}
                - {name: red}
steps:
  - add:
      Node n: {cpu: 10}
      Pod b{1..5}: {cpu: 2, node: n, owner: ReplicaSet/blue, labels: {queue: blue}}
      Pod ask: {cpu: 4, labels: {queue: red}}
    run: 10m
    expect: {decisions: []}
