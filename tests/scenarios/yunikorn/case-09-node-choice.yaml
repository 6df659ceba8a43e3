about: Two ordinary victims are better than one that has opted out or is an originator.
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
      Node n1: {cpu: 2}
      Pod shy: {cpu: 2, node: n1, labels: {queue: blue}, annotations: {yunikorn.apache.org/allow-preemption: "false"}}
      Node n2: {cpu: 2}
      Pod plain-{1..2}: {cpu: 1, node: n2, labels: {queue: blue}}
      Node n3: {cpu: 2}
      Pod driver: {cpu: 2, node: n3, labels: {queue: blue, spark-role: driver}}
      Pod ask: {cpu: 2, labels: {queue: red}}
    run: 30s
    expect:
      decisions: [Nominate ask n2, Evict plain-2, Evict plain-1]
---
about: An originator goes before a pod that has opted out.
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
      Node n1: {cpu: 2}
      Pod shy: {cpu: 2, node: n1, labels: {queue: blue}, annotations: {yunikorn.apache.org/allow-preemption: "false"}}
      Node n3: {cpu: 2}
      Pod driver: {cpu: 2, node: n3, labels: {queue: blue, spark-role: driver}}
      Pod ask: {cpu: 2, labels: {queue: red}}
    run: 30s
    expect:
      decisions: [Nominate ask n3, Evict driver n3 for ask]
