about: Behind a fence whose offset the ask reaches, pods' priorities do not count.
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
                - {name: lab, properties: {priority.policy: fence, priority.offset: "155"}}
steps:
  - add:
      Node n1: {cpu: 2}
      Pod grand: {cpu: 2, priority: 900000, node: n1, labels: {queue: lab}}
      Pod ask: {cpu: 2, priority: 40, labels: {queue: eng.web}}
    run: 30s
    expect:
      decisions: [Nominate ask n1, Evict grand n1 for ask]
---
about: One more, and the fence shields even the lowest.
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
                - {name: lab, properties: {priority.policy: fence, priority.offset: "156"}}
steps:
  - add:
      Node n1: {cpu: 2}
      Pod humble: {cpu: 2, priority: -900000, node: n1, labels: {queue: lab}}
      Pod ask: {cpu: 2, priority: 40, labels: {queue: eng.web}}
    run: 30s
    expect:
      decisions: []
