about: A pod above its group's minResource waits while it would pass the max, and the place stays held.
ignore: [Admit, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: red, resources: {max: {vcore: 6}}}
steps:
  - add:
      Node n: {cpu: 16, memory: 16Gi}
      Pod driver:
        cpu: 1
        labels: {queue: red, applicationId: etl}
        annotations:
          yunikorn.apache.org/task-group-name: driver
          yunikorn.apache.org/task-groups: >-
            [{"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
             {"name": "worker", "minMember": 2, "minResource": {"cpu": 2}}]
    then: {decisions: [Bind driver]}
  - add:
      Pod large:
        cpu: 4
        labels: {queue: red, applicationId: etl}
        annotations: {yunikorn.apache.org/task-group-name: worker}
    then:
      decisions: [Inadmissible etl: {short: quota}]
      metrics: {"kueue_cluster_queue_resource_usage{cluster_queue=root.red,resource=cpu}": 5}
  - restart:
    then: {decisions: []}
  - add:
      Pod small:
        cpu: 2
        labels: {queue: red, applicationId: etl}
        annotations: {yunikorn.apache.org/task-group-name: worker}
    then:
      decisions: [Bind small]
      metrics: {"kueue_cluster_queue_resource_usage{cluster_queue=root.red,resource=cpu}": 5}
---
about: A larger pod trades its place in, and starts if queue and node have exactly the difference.
ignore: [Admit, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: red, resources: {max: {vcore: 6}}}
steps:
  - add:
      Node n: {cpu: 6, memory: 16Gi}
      Pod driver:
        cpu: 1
        labels: {queue: red, applicationId: etl}
        annotations:
          yunikorn.apache.org/task-group-name: driver
          yunikorn.apache.org/task-groups: >-
            [{"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
             {"name": "worker", "minMember": 2, "minResource": {"cpu": 2}}]
    then: {decisions: [Bind driver]}
  - add:
      Pod large:
        cpu: 3
        labels: {queue: red, applicationId: etl}
        annotations: {yunikorn.apache.org/task-group-name: worker}
    then:
      decisions: [Bind large]
      metrics: {"kueue_cluster_queue_resource_usage{cluster_queue=root.red,resource=cpu}": 6}
  - add:
      Pod small:
        cpu: 2
        labels: {queue: red, applicationId: etl}
        annotations: {yunikorn.apache.org/task-group-name: worker}
    then:
      decisions: [Bind small]
      metrics: {"kueue_cluster_queue_resource_usage{cluster_queue=root.red,resource=cpu}": 6}
---
about: A resource that minResource leaves out is held to the max too.
ignore: [Admit, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: red, resources: {max: {memory: 1Gi}}}
steps:
  - add:
      Node n: {cpu: 16, memory: 16Gi}
      Pod driver:
        cpu: 1
        labels: {queue: red, applicationId: etl}
        annotations:
          yunikorn.apache.org/task-group-name: driver
          yunikorn.apache.org/task-groups: >-
            [{"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
             {"name": "worker", "minMember": 2, "minResource": {"cpu": 2}}]
    then: {decisions: [Bind driver]}
  - add:
      Pod large:
        memory: 2Gi
        labels: {queue: red, applicationId: etl}
        annotations: {yunikorn.apache.org/task-group-name: worker}
    then:
      decisions: [Inadmissible etl: {short: quota}]
---
about: A larger pod starts when the difference comes free.
ignore: [Admit, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues:
                - {name: red, resources: {max: {vcore: 6}}}
steps:
  - add:
      Node n: {cpu: 16, memory: 16Gi}
      Pod driver:
        cpu: 1
        labels: {queue: red, applicationId: etl}
        annotations:
          yunikorn.apache.org/task-group-name: driver
          yunikorn.apache.org/task-groups: >-
            [{"name": "driver", "minMember": 1, "minResource": {"cpu": 1}},
             {"name": "worker", "minMember": 2, "minResource": {"cpu": 2}}]
    then: {decisions: [Bind driver]}
  - add: {Pod other: {cpu: 1, labels: {queue: red}}}
    then: {decisions: [Bind other]}
  - add:
      Pod large:
        cpu: 3
        labels: {queue: red, applicationId: etl}
        annotations: {yunikorn.apache.org/task-group-name: worker}
    then:
      decisions: [Inadmissible etl: {short: quota}]
  - delete: Pod other
    then:
      decisions: [Bind large]
      metrics: {"kueue_cluster_queue_resource_usage{cluster_queue=root.red,resource=cpu}": 6}
