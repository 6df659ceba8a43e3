about: The ask shows as 155 at the root, which is 45 inside etl.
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
      Pod above: {cpu: 2, priority: 46, node: n1, labels: {queue: ops.etl}}
      Node n2: {cpu: 2}
      Pod level: {cpu: 2, priority: 45, node: n2, labels: {queue: ops.etl}}
      Pod ask: {cpu: 2, priority: 40, labels: {queue: eng.web}}
    run: 30s
    expect:
      decisions: [Nominate ask n2, Evict level n2 for ask]
