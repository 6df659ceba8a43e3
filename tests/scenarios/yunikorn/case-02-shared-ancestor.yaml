about: A shared ancestor's offset is not taken off again, so the threshold in ci is 155.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - name: eng
                  properties: {priority.offset: "100"}
                  queues:
                    - {name: web, properties: {priority.offset: "15"}, resources: {guaranteed: {vcore: 2}}}
                    - {name: ci}
                - name: ops
                  properties: {priority.offset: "120"}
                  queues:
                    - {name: etl, properties: {priority.offset: "-10"}}
steps:
  - add:
      Node n1: {cpu: 2}
      Pod above: {cpu: 2, priority: 156, node: n1, labels: {queue: eng.ci}}
      Node n2: {cpu: 2}
      Pod level: {cpu: 2, priority: 155, node: n2, labels: {queue: eng.ci}}
      Pod ask: {cpu: 2, priority: 40, labels: {queue: eng.web}}
    run: 30s
    expect:
      decisions: [Nominate ask n2, Evict level n2 for ask]
---
about: With eng a priority fence, the threshold in ci is 100.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - name: eng
                  properties: {priority.offset: "100", priority.policy: fence}
                  queues:
                    - {name: web, properties: {priority.offset: "15"}, resources: {guaranteed: {vcore: 2}}}
                    - {name: ci}
                - name: ops
                  properties: {priority.offset: "120"}
                  queues:
                    - {name: etl, properties: {priority.offset: "-10"}}
steps:
  - add:
      Node n1: {cpu: 2}
      Pod above: {cpu: 2, priority: 101, node: n1, labels: {queue: eng.ci}}
      Node n2: {cpu: 2}
      Pod level: {cpu: 2, priority: 100, node: n2, labels: {queue: eng.ci}}
      Pod ask: {cpu: 2, priority: 40, labels: {queue: eng.web}}
    run: 30s
    expect:
      decisions: [Nominate ask n2, Evict level n2 for ask]
---
about: And that in etl is -10.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - name: eng
                  properties: {priority.offset: "100", priority.policy: fence}
                  queues:
                    - {name: web, properties: {priority.offset: "15"}, resources: {guaranteed: {vcore: 2}}}
                    - {name: ci}
                - name: ops
                  properties: {priority.offset: "120"}
                  queues:
                    - {name: etl, properties: {priority.offset: "-10"}}
steps:
  - add:
      Node n1: {cpu: 2}
      Pod above: {cpu: 2, priority: -9, node: n1, labels: {queue: ops.etl}}
      Node n2: {cpu: 2}
      Pod level: {cpu: 2, priority: -10, node: n2, labels: {queue: ops.etl}}
      Pod ask: {cpu: 2, priority: 40, labels: {queue: eng.web}}
    run: 30s
    expect:
      decisions: [Nominate ask n2, Evict level n2 for ask]
