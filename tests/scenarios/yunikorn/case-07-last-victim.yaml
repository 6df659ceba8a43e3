about: The last victim may leave its queue below the guarantee, and its replacement preempts nothing.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue, resources: {guaranteed: {vcore: 7}}}
                - {name: red, resources: {guaranteed: {vcore: 4}}}
steps:
  - add:
      Node n: {cpu: 10}
      Pod old: {cpu: 6, node: n, labels: {queue: blue}}
      Pod new: {cpu: 4, node: n, owner: ReplicaSet/blue, labels: {queue: blue}}
      Pod ask: {cpu: 4, labels: {queue: red}}
    run: 1h
    expect:
      decisions: [Nominate ask n, Evict new n for ask, Bind ask n]
      metrics:
        kueue_pending_workloads{cluster_queue=root.blue}: 1
