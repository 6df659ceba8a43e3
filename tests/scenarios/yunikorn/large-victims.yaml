about: Of victims larger than the guarantee, the least that is enough goes alone, and its replacement waits.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - {name: red, resources: {guaranteed: {vcore: 2}}}
            - {name: blue}
steps:
  - add:
      Node n: {cpu: 10}
      Pod enough: {cpu: 3, node: n, owner: ReplicaSet/blue, labels: {queue: blue}}
      Pod huge: {cpu: 6, node: n, labels: {queue: blue}}
      Pod tiny: {cpu: 1, node: n, labels: {queue: blue}}
      Pod ask: {cpu: 2, labels: {queue: red}}
    run: 1h
    expect: {decisions: [Nominate ask n, Evict enough, Bind ask]}
---
about: Room that is held for a gang's pods to come is won back too.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - {name: red, resources: {guaranteed: {vcore: 2}}}
            - {name: blue}
steps:
  - add:
      Node small: {cpu: 1}
      Node wide: {cpu: 4}
      Pod driver:
        cpu: 1
        labels: {queue: blue, applicationId: etl}
        annotations:
          yunikorn.apache.org/task-group-name: driver
          yunikorn.apache.org/task-groups: >-
            [{"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
             {"name": "worker", "minMember": 2, "minResource": {"cpu": 2}}]
    then: {decisions: [Bind driver small]}
  - add:
      Pod ask: {cpu: 2, labels: {queue: red}}
    run: 2m
    expect: {decisions: [Nominate ask wide, Evict driver, Bind ask]}
---
about: A gang goes whole, though one of its pods is pinned and uses nothing that is asked for.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - {name: red, resources: {guaranteed: {vcore: 2}}}
            - {name: blue}
steps:
  - add:
      Node n: {cpu: 4, memory: 4Gi}
      Pod head:
        memory: 1Gi
        node: n
        labels: &gang {queue: blue, applicationId: etl}
        annotations: &groups
          yunikorn.apache.org/task-group-name: all
          yunikorn.apache.org/task-groups: '[{"name": "all", "minMember": 2, "minResource": {"cpu": 1}}]'
        affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n]}]}]}}}
      Pod worker: {cpu: 4, node: n, labels: *gang, annotations: *groups}
      Pod ask: {cpu: 2, labels: {queue: red}}
    run: 2m
    expect: {decisions in any order: [Nominate ask n, Evict worker, Evict head, Bind ask]}
