about: By default applications go by priority, and then each whole, the oldest first.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - {name: default, properties: {}}
steps:
  - add:
      Pod a1: {cpu: 1, labels: {applicationId: a}}
      Pod b1: {cpu: 1, labels: {applicationId: b}}
      Pod b2: {cpu: 1, labels: {applicationId: b}}
      Pod a{2..3}: {cpu: 1, labels: {applicationId: a}}
      Pod urgent: {cpu: 1, priority: 5, labels: {applicationId: c}}
      Node n: {cpu: 9}
    then: {decisions: [Bind urgent, Bind a1, Bind a2, Bind a3, Bind b1, Bind b2]}
---
about: Priority can be left out of the order.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - {name: default, properties: {application.sort.priority: disabled}}
steps:
  - add:
      Pod a1: {cpu: 1, labels: {applicationId: a}}
      Pod b1: {cpu: 1, labels: {applicationId: b}}
      Pod b2: {cpu: 1, labels: {applicationId: b}}
      Pod a{2..3}: {cpu: 1, labels: {applicationId: a}}
      Pod urgent: {cpu: 1, priority: 5, labels: {applicationId: c}}
      Node n: {cpu: 9}
    then: {decisions: [Bind a1, Bind a2, Bind a3, Bind b1, Bind b2, Bind urgent]}
---
about: In a fair queue, the application that uses least goes next.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - {name: default, properties: {application.sort.policy: fair}}
steps:
  - add:
      Pod a1: {cpu: 1, labels: {applicationId: a}}
      Pod b1: {cpu: 1, labels: {applicationId: b}}
      Pod b2: {cpu: 1, labels: {applicationId: b}}
      Pod a{2..3}: {cpu: 1, labels: {applicationId: a}}
      Pod urgent: {cpu: 1, priority: 5, labels: {applicationId: c}}
      Node n: {cpu: 9}
    then: {decisions: [Bind urgent, Bind a1, Bind b1, Bind a2, Bind b2, Bind a3]}
---
about: A parent that leaves priority out serves the child with the lowest share first.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              properties: {application.sort.priority: disabled}
              queues: [{name: busy}, {name: idle}]
steps:
  - add:
      Node n: {cpu: 2}
      Pod old: {cpu: 1, node: n, labels: {queue: busy}}
      Pod urgent: {cpu: 1, priority: 5, labels: {queue: busy}}
      Pod modest: {cpu: 1, labels: {queue: idle}}
    then: {decisions: [Bind modest]}
---
about: The node order follows the resource weights, and changes with the ConfigMap.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          nodesortpolicy: {type: binpacking, resourceweights: {vcore: 1, memory: 4}}
          queues:
            - name: default
steps:
  - add:
      Node busy-cpus: {cpu: 8, memory: 8Gi}
      Node busy-memory: {cpu: 8, memory: 8Gi}
      Node empty: {cpu: 8, memory: 8Gi}
      Pod p: {cpu: 4, node: busy-cpus}
      Pod q: {memory: 2Gi, node: busy-memory}
      Pod first: {cpu: 100m}
    then: {decisions: [Bind first busy-memory]}
  - add:
      ConfigMap yunikorn/yunikorn-configs:
        {data: {queues.yaml: "partitions: [{nodesortpolicy: {type: fair}, queues: [{name: default}]}]"}}
      Pod second: {cpu: 100m}
    then: {decisions: [Bind second empty]}
