about: An ACL names users, then groups. An application's oldest pod speaks for all of it, in any order of arrival.
ignore: [Admit, Unschedulable]
settings:
  yunikorn:
    userFrom: annotation
    queues: |
      partitions:
        - name: default
          queues:
            - name: root
              queues: [{name: lab, submitacl: ann staff}, {name: ops, adminacl: " admin"}]
steps:
  - add:
      Node n: {cpu: 9}
      Pod by-name: {labels: {queue: lab}, annotations: {yunikorn.apache.org/user.info: '{"user": "ann"}'}}
      Pod by-group: {labels: {queue: ops}, annotations: {yunikorn.apache.org/user.info: '{"user": "bob", "groups": ["admin"]}'}}
      Pod stranger: {labels: {queue: lab}, annotations: {yunikorn.apache.org/user.info: '{"user": "bob", "groups": ["admin"]}'}}
      Pod anonymous: {labels: {queue: ops}}
      Pod executor: {labels: {spark-app-selector: etl}, annotations: {yunikorn.apache.org/user.info: '{"user": "system:serviceaccount:default:spark"}'}}
    then:
      decisions in any order:
        - Bind by-name
        - Bind by-group
        - Inadmissible stranger: {message: no ACL lets user 'bob' submit to root.lab}
        - Inadmissible anonymous: {message: no ACL lets user 'nobody' submit to root.ops}
        - Inadmissible executor: {cause: NoDefaultQueue}
  - add:
      Pod the-driver: {labels: {queue: lab, spark-app-selector: etl, spark-role: driver}, annotations: {yunikorn.apache.org/user.info: '{"user": "ann"}'}}
    then: {decisions in any order: [Bind the-driver, Bind executor]}
---
about: With users taken from namespaces, an annotation gets a pod nowhere.
ignore: [Admit, Unschedulable]
settings:
  yunikorn:
    userFrom: namespace
    queues: |
      partitions:
        - name: default
          queues:
            - {name: lab, submitacl: ann}
steps:
  - add:
      Node n: {cpu: 9}
      Pod ann/own: {labels: {queue: lab}}
      Pod bob/forged: {labels: {queue: lab}, annotations: {yunikorn.apache.org/user.info: '{"user": "ann"}'}}
    then: {decisions in any order: [Bind ann/own, Inadmissible bob/forged]}
---
about: What is reserved for a preemptor counts against its user's limit, so nobody is evicted in vain.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    userFrom: annotation
    queues: |
      partitions:
        - name: default
          queues:
            - name: red
              resources: {guaranteed: {vcore: 2}}
              limits: [{users: ["*"], maxresources: {vcore: 1}}]
            - name: blue
steps:
  - add:
      Node a: {cpu: 1}
      Node b: {cpu: 1}
      Pod on-a: {cpu: 1, node: a, labels: {queue: blue}}
      Pod on-b: {cpu: 1, node: b, labels: {queue: blue}}
      Pod ask-{1..2}: {cpu: 1, labels: {queue: red}, annotations: {yunikorn.apache.org/user.info: '{"user": "ann"}'}}
    run: 10m
    expect: {decisions: [Nominate ask-1 a, Evict on-a, Bind ask-1]}
---
about: When an application is let in, all its pods follow. Pods that name none are one application.
ignore: [Admit, Inadmissible, Unschedulable]
settings:
  yunikorn:
    queues: |
      partitions:
        - name: default
          queues:
            - {name: default, maxapplications: 1}
steps:
  - add:
      Node n: {cpu: 9}
      Pod plain-{1..2}: {cpu: 1}
      Pod small: {cpu: 1, labels: {applicationId: next}}
      Pod huge: {cpu: 99, labels: {applicationId: next}}
      Pod late: {cpu: 2, labels: {applicationId: next}}
      Pod third: {cpu: 1, labels: {applicationId: third}}
    then: {decisions: [Bind plain-1, Bind plain-2]}
  - delete: [Pod plain-1, Pod plain-2]
    then: {decisions: [Bind small, Bind late]}
  - delete: [Pod small, Pod late]
    then: {decisions: [Bind third]}
---
about: A moved pod's place under its user's limit is kept for its replacement. A pod over a cut limit is not moved.
ignore: [Admit, Inadmissible, Unschedulable, Migration]
settings:
  yunikorn: {userFrom: namespace}
steps:
  - add:
      ConfigMap yunikorn/yunikorn-configs:
        data:
          queues.yaml: |
            partitions:
              - limits: [{users: ["*"], maxresources: {vcore: 2}}]
                placementrules: [{name: provided, create: true}]
                queues: [{name: root}]
      Node a: {cpu: 4}
      Node b: {cpu: 4}
      Pod web-{1..2}: {cpu: 1, node: a, owner: ReplicaSet/web, labels: {queue: web}}
      Pod rival: {cpu: 1, priority: 9, labels: {queue: other}}
      PodMigrationJob move: {spec: {podRef: {namespace: default, name: web-1}}}
    run: 5m
    expect: {decisions: [Evict web-1, Bind web-1-r1 b]}
  - add:
      ConfigMap yunikorn/yunikorn-configs:
        data:
          queues.yaml: |
            partitions:
              - limits: [{users: ["*"], maxresources: {vcore: 1}}]
                placementrules: [{name: provided, create: true}]
                queues: [{name: root}]
      PodMigrationJob again: {spec: {podRef: {namespace: default, name: web-2}}}
    run: 30m
    expect: {decisions: []}
