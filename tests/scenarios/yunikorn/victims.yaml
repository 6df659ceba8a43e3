about: A candidate larger than the guarantee is skipped, and does not end the search.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue}
                - {name: red, resources: {guaranteed: {vcore: 2}}}
steps:
  - add:
      Node n: {cpu: 7}
      Pod small: {cpu: 2, node: n, labels: {queue: blue}}
      Pod large: {cpu: 5, node: n, labels: {queue: blue}}
      Pod ask: {cpu: 2, labels: {queue: red}}
    run: 30s
    expect: {decisions: [Nominate ask n, Evict small]}
---
about: Pods that free nothing that is short go last, and the search goes on until every resource fits.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue}
                - {name: red, resources: {guaranteed: {vcore: 4}}}
steps:
  - add:
      Node n: {cpu: 4, memory: 4Gi}
      Pod hungry: {memory: 4Gi, node: n, labels: {queue: blue}}
      Pod busy-{1..2}: {cpu: 2, node: n, labels: {queue: blue}}
      Pod ask: {cpu: 2, memory: 1Gi, labels: {queue: red}}
    run: 30s
    expect: {decisions: [Nominate ask n, Evict busy-2, Evict hungry]}
---
about: When a parent's max is the obstacle, victims come from any node.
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
                  resources: {max: {vcore: 4}}
                  queues:
                    - {name: a, resources: {guaranteed: {vcore: 2}}}
                    - {name: b}
steps:
  - add:
      Node m: {cpu: 2}
      Node n: {cpu: 2}
      Node spare: {cpu: 8, labels: {disk: fast}}
      Pod b1: {cpu: 2, node: m, labels: {queue: org.b}}
      Pod b{2..3}: {cpu: 1, node: n, owner: ReplicaSet/b, labels: {queue: org.b}}
      Pod ask: {cpu: 2, nodeSelector: {disk: fast}, labels: {queue: org.a}}
    run: 10m
    expect: {decisions: [Nominate ask spare, Evict b3 n, Evict b2 n, Bind ask spare]}
---
about: A refused eviction does not leave the ask stuck.
ignore: [Admit, Inadmissible, Unschedulable]
manual: [Evict]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue}
                - {name: red, resources: {guaranteed: {vcore: 2}}}
steps:
  - add:
      Node n: {cpu: 4}
      Pod b{1..2}: {cpu: 2, node: n, labels: {queue: blue}}
      Pod ask: {cpu: 2, labels: {queue: red}}
    run: 30s
    expect: {decisions: [Nominate ask n, Evict b2]}
  - refuse: Evict b2
    then: {decisions: [Evict b1 n for ask]}
---
about: Asks that never preempt, or that are pinned to a node, wait.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue}
                - {name: red, resources: {guaranteed: {vcore: 4}}}
steps:
  - add:
      Node n: {cpu: 4}
      Pod b{1..2}: {cpu: 2, node: n, labels: {queue: blue}}
      Pod polite: {cpu: 2, preemptionPolicy: Never, labels: {queue: red}}
      Pod agent: {cpu: 2, owner: DaemonSet/agent, labels: {queue: red}}
    run: 10m
    expect: {decisions: []}
---
about: An overdue ask tries again when another queue goes over its guarantee.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue, resources: {guaranteed: {vcore: 2}}}
                - {name: red, resources: {guaranteed: {vcore: 2}}}
steps:
  - add:
      Node n: {cpu: 3}
      Pod b1: {cpu: 2, node: n, labels: {queue: blue}}
      Pod ask: {cpu: 2, labels: {queue: red}}
    run: 10m
    expect: {decisions: []}
  - add:
      Node other: {cpu: 1}
    then: {decisions: []}
  - add:
      Pod b2: {cpu: 1, node: other, labels: {queue: blue}}
    then: {decisions: [Nominate ask n, Evict b1]}
---
about: A PriorityClass opts its pods out, and a pod that owns others is an originator.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue}
                - {name: red, resources: {guaranteed: {vcore: 6}}}
steps:
  - add:
      PriorityClass shy: {value: 0, annotations: {yunikorn.apache.org/allow-preemption: "false"}}
      Node n: {cpu: 6}
      Pod worker: {cpu: 2, node: n, owner: Pod/boss, labels: {queue: blue}}
      Pod boss: {cpu: 2, node: n, labels: {queue: blue}}
      Pod shy: {cpu: 2, node: n, priorityClassName: shy, labels: {queue: blue}}
      Pod ask: {cpu: 6, labels: {queue: red}}
    run: 30s
    expect: {decisions: [Nominate ask n, Evict worker, Evict boss, Evict shy]}
