about: Room that is free already counts.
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
      Node n: {cpu: 8}
      Pod b{1..7}: {cpu: 1, node: n, labels: {queue: blue}}
      Pod ask: {cpu: 4, labels: {queue: red}}
    run: 10m
    expect:
      decisions: [Nominate ask n, Evict b7, Evict b6, Evict b5, Bind ask n]
