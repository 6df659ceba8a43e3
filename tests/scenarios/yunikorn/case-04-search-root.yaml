about: From inside a preemption fence, web takes from ci but not from etl.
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
                  properties: {priority.offset: "100", preemption.policy: fence}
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
      Pod outside: {cpu: 2, priority: 0, node: n1, labels: {queue: ops.etl}}
      Node n2: {cpu: 2}
      Pod inside: {cpu: 2, priority: 0, node: n2, labels: {queue: eng.ci}}
      Pod ask: {cpu: 2, priority: 40, labels: {queue: eng.web}}
    run: 30s
    expect:
      decisions: [Nominate ask n2, Evict inside n2 for ask]
---
about: The fence is one-way, so etl still takes from ci.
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
                  properties: {priority.offset: "100", preemption.policy: fence}
                  queues:
                    - {name: web, properties: {priority.offset: "15"}, resources: {guaranteed: {vcore: 2}}}
                    - {name: ci}
                - name: ops
                  properties: {priority.offset: "120"}
                  queues:
                    - {name: etl, properties: {priority.offset: "-10"}, resources: {guaranteed: {vcore: 2}}}
steps:
  - add:
      Node n1: {cpu: 2}
      Pod inside: {cpu: 2, priority: 0, node: n1, labels: {queue: eng.ci}}
      Pod ask: {cpu: 2, priority: 0, labels: {queue: ops.etl}}
    run: 30s
    expect:
      decisions: [Nominate ask n1, Evict inside n1 for ask]
---
about: An ask that would take eng past its max searches only under eng.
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
                  resources: {max: {vcore: 12}}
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
      Pod outside: {cpu: 2, priority: 0, node: n1, labels: {queue: ops.etl}}
      Node n2: {cpu: 2}
      Pod inside: {cpu: 2, priority: 0, node: n2, labels: {queue: eng.ci}}
      Node n3: {cpu: 9}
      Pod rest: {cpu: 9, priority: 999, node: n3, labels: {queue: eng.ci}}
      Pod ask: {cpu: 2, priority: 40, labels: {queue: eng.web}}
    run: 30s
    expect:
      decisions: [Nominate ask n2, Evict inside n2 for ask]
---
about: With a usage of 10 it searches from the root.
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
                  resources: {max: {vcore: 12}}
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
      Pod outside: {cpu: 2, priority: 0, node: n1, labels: {queue: ops.etl}}
      Node n2: {cpu: 2}
      Pod inside: {cpu: 2, priority: 0, node: n2, labels: {queue: eng.ci}}
      Node n3: {cpu: 8}
      Pod rest: {cpu: 8, priority: 999, node: n3, labels: {queue: eng.ci}}
      Pod ask: {cpu: 2, priority: 40, labels: {queue: eng.web}}
    run: 30s
    expect:
      decisions: [Nominate ask n1, Evict outside n1 for ask]
