about: DaemonSets' pods each get room of their own at once, whether or not they name a queue. Drivers go last.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: default
steps:
  - add:
      Node n: {cpu: 4}
      Pod old-agent: {cpu: 1, node: n, owner: DaemonSet/old}
      Pod web-{1..2}: {cpu: 1, node: n}
      Pod z-driver: {cpu: 1, node: n, labels: {spark-role: driver}}
      Pod logs:
        cpu: 1
        owner: DaemonSet/logs
        affinity: &pin {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n]}]}]}}}
    then: {decisions: [Nominate logs n, Evict web-2]}
  - add:
      Pod disks: {cpu: 1, owner: DaemonSet/disks, affinity: *pin}
    then: {decisions: [Nominate disks n, Evict web-1]}
  - add:
      Pod gpus: {cpu: 1, owner: DaemonSet/gpus, affinity: *pin, labels: {queue: default}}
      Pod one-too-many: {cpu: 1, owner: DaemonSet/more, affinity: *pin, labels: {queue: default}}
    then: {decisions: [Nominate gpus n, Evict z-driver]}
  - restart:
    run: 10m
    expect: {decisions in any order: [Bind logs, Bind disks, Bind gpus]}
---
about: A node-critical pod that names a queue evicts, but keeps to that queue's max.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: default
            - {name: system, resources: {max: {vcore: 1}}}
steps:
  - add:
      Node n: {cpu: 2}
      Pod web-{1..2}: {cpu: 1, node: n, priority: 100}
      Pod agent-{1..2}:
        cpu: 1
        priority: 2000001000
        owner: DaemonSet/agent
        labels: {queue: system}
        affinity: &pin {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n]}]}]}}}
    run: 10m
    expect: {decisions: [Nominate agent-1 n, Evict web-2, Bind agent-1]}
---
about: A pod of higher priority stays. When it ends, the DaemonSet's pod evicts for the rest.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: default
steps:
  - add:
      Node n: {cpu: 2}
      Pod vip: {cpu: 1, node: n, priority: 1}
      Pod web: {cpu: 1, node: n}
      Pod agent:
        cpu: 2
        owner: DaemonSet/agent
        labels: {}
        affinity: &pin {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n]}]}]}}}
    run: 1m
    expect: {decisions: []}
  - delete: Pod vip
    run: 1m
    expect: {decisions: [Nominate agent n, Evict web, Bind agent]}
---
about: A pod of higher priority stays. When it ends, the DaemonSet's pod in a queue evicts for the rest.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: default
steps:
  - add:
      Node n: {cpu: 2}
      Pod vip: {cpu: 1, node: n, priority: 1}
      Pod web: {cpu: 1, node: n}
      Pod agent:
        cpu: 2
        owner: DaemonSet/agent
        labels: {queue: default}
        affinity: &pin {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n]}]}]}}}
    run: 1m
    expect: {decisions: []}
  - delete: Pod vip
    run: 1m
    expect: {decisions: [Nominate agent n, Evict web, Bind agent]}
