about: Victims that are still leaving no longer count as their queue's usage.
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
                - {name: green, resources: {guaranteed: {vcore: 2}}}
steps:
  - add:
      Node m: {cpu: 4}
      Node n: {cpu: 6}
      Pod b{1..3}: {cpu: 2, node: n, labels: {queue: blue}}
      Pod b{4..5}: {cpu: 2, node: m, terminationGracePeriodSeconds: 100, labels: {queue: blue}}
      Pod ask: {cpu: 4, labels: {queue: red}}
    run: 30s
    expect:
      decisions: [Nominate ask m, Evict b5 m for ask, Evict b4 m for ask]
  - add:
      Pod third: {cpu: 2, labels: {queue: green}}
    run: 99s
    expect: {decisions: []}
  - run: 10m
    expect: {decisions: [Bind ask m]}
