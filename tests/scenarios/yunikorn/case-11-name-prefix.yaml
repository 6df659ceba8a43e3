about: A queue is no ancestor of one whose name merely starts with its own.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: ml, resources: {guaranteed: {vcore: 6}}}
                - {name: ml2, resources: {guaranteed: {vcore: 2}}}
steps:
  - add:
      Node n: {cpu: 6}
      Pod m{1..3}: {cpu: 2, node: n, labels: {queue: ml}}
      Pod ask: {cpu: 2, labels: {queue: ml2}}
    run: 10m
    expect: {decisions: []}
