about: The driver starts only when all placeholders fit, and they hold the workers' room.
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
                - {name: red}
steps:
  - add:
      Node m: {cpu: 3}
      Pod driver:
        cpu: 1
        labels: {queue: red, applicationId: etl}
        annotations:
          yunikorn.apache.org/task-group-name: driver
          yunikorn.apache.org/schedulingPolicyParameters: placeholderTimeoutInSeconds=60
          yunikorn.apache.org/task-groups: >-
            [{"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
             {"name": "worker", "minMember": 2, "minResource": {"cpu": "2"}}]
    then: {decisions: []}
  - add:
      Node n: {cpu: 2}
    then: {decisions: [Bind driver]}
  - add:
      Pod other: {cpu: 2, labels: {queue: blue}}
    run: 30s
    expect: {decisions: []}
  - restart:
    add:
      Pod worker-{1..3}:
        cpu: 2
        labels: {queue: red, applicationId: etl}
        annotations: {yunikorn.apache.org/task-group-name: worker}
    run: 10m
    expect: {decisions: [Bind worker-1, Bind worker-2]}
  - delete: Pod other
    add:
      Node more: {cpu: 2}
    then: {decisions: [Bind worker-3 more]}
---
about: Placeholders that no pod comes for time out, and the application goes on.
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
                - {name: red}
steps:
  - add:
      Node n: {cpu: 5}
      Pod driver:
        cpu: 1
        labels: {queue: red, applicationId: etl}
        annotations:
          yunikorn.apache.org/task-group-name: driver
          yunikorn.apache.org/schedulingPolicyParameters: placeholderTimeoutInSeconds=60
          yunikorn.apache.org/task-groups: >-
            [{"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
             {"name": "worker", "minMember": 2, "minResource": {"cpu": "2"}}]
    then: {decisions: [Bind driver]}
  - add:
      Pod other: {cpu: 2, labels: {queue: blue}}
    run: 59s
    expect: {decisions: []}
  - run: 1s
    expect: {decisions: [Bind other]}
  - add:
      Pod worker-{1..2}:
        cpu: 2
        labels: {queue: red, applicationId: etl}
        annotations: {yunikorn.apache.org/task-group-name: worker}
    then: {decisions: [Bind worker-1]}
---
about: In the Hard style it is stopped instead.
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
                - {name: red}
steps:
  - add:
      Node n: {cpu: 5}
      Pod driver:
        cpu: 1
        labels: {queue: red, applicationId: etl}
        annotations:
          yunikorn.apache.org/task-group-name: driver
          yunikorn.apache.org/schedulingPolicyParameters: placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard
          yunikorn.apache.org/task-groups: >-
            [{"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
             {"name": "worker", "minMember": 2, "minResource": {"cpu": "2"}}]
    then: {decisions: [Bind driver]}
  - add:
      Pod other: {cpu: 2, labels: {queue: blue}}
    run: 60s
    expect:
      decisions: [Bind other, Evict driver: {reason: PlaceholderTimeout}]
---
about: A gang wins back room for all its placeholders at once.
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
                - {name: red, resources: {guaranteed: {vcore: 5}}}
steps:
  - add:
      Node m: {cpu: 3}
      Node n: {cpu: 2}
      Pod b{1..3}: {cpu: 1, node: m, labels: {queue: blue}}
      Pod b4: {cpu: 2, node: n, owner: ReplicaSet/b, labels: {queue: blue}}
      Pod driver:
        cpu: 1
        labels: {queue: red, applicationId: etl}
        annotations:
          yunikorn.apache.org/task-group-name: driver
          yunikorn.apache.org/schedulingPolicyParameters: placeholderTimeoutInSeconds=60
          yunikorn.apache.org/task-groups: >-
            [{"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
             {"name": "worker", "minMember": 2, "minResource": {"cpu": "2"}}]
    run: 61s
    expect:
      decisions: [Nominate driver m, Evict b4, Evict b3, Evict b2, Evict b1, Bind driver m]
  - add:
      Pod worker-{1..2}:
        cpu: 2
        labels: {queue: red, applicationId: etl}
        annotations: {yunikorn.apache.org/task-group-name: worker}
    then: {decisions: [Bind worker-1, Bind worker-2]}
---
about: A gang that would fall below its minimum goes whole.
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
                - {name: red, resources: {guaranteed: {vcore: 5}}}
steps:
  - add:
      Node n: {cpu: 5}
      Pod driver:
        cpu: 1
        labels: {queue: blue, applicationId: etl}
        annotations:
          yunikorn.apache.org/task-group-name: driver
          yunikorn.apache.org/schedulingPolicyParameters: placeholderTimeoutInSeconds=60
          yunikorn.apache.org/task-groups: >-
            [{"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
             {"name": "worker", "minMember": 2, "minResource": {"cpu": "2"}}]
      Pod worker-{1..2}:
        cpu: 2
        labels: {queue: blue, applicationId: etl}
        annotations: {yunikorn.apache.org/task-group-name: worker}
    then:
      decisions: [Bind worker-1, Bind worker-2, Bind driver]
  - add:
      Pod ask: {cpu: 1, labels: {queue: red}}
    run: 10m
    expect:
      decisions in any order: [Nominate ask, Evict driver, Evict worker-1, Evict worker-2, Bind ask]
---
about: A declaration that cannot be read is named.
ignore: [Admit]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: blue}
steps:
  - add:
      Node n: {cpu: 5}
      Pod driver:
        labels: {queue: blue, applicationId: etl}
        annotations: {yunikorn.apache.org/task-groups: '[{"name": "a", "minMember": "many", "minResource": {}}]'}
    then:
      decisions: [Inadmissible etl: {message: "*task-groups cannot be used: *minMember*"}]
