about: The pods of a Job stay together, at the place of the cheapest of them.
settings:
  migration: {maxMigratingPerNode: 0, maxMigratingPerWorkload: 9, maxUnavailablePerWorkload: 9, skipCheckExpectedReplicas: true}
steps:
  - add:
      Node n1: {cpu: 8}
      Pod a: {cpu: 1, node: n1, priority: 5100, owner: Job/x}
      Pod b: {cpu: 1, node: n1, priority: 5200, owner: ReplicaSet/web}
      Pod c: {cpu: 1, node: n1, priority: 9100, owner: Job/x}
      Pod d: {cpu: 1, node: n1, priority: 7100, owner: ReplicaSet/web}
      PodMigrationJob a: {spec: {podRef: {name: a}}}
      PodMigrationJob b: {spec: {podRef: {name: b}}}
      PodMigrationJob c: {spec: {podRef: {name: c}}}
      PodMigrationJob d: {spec: {podRef: {name: d}}}
    then:
      decisions:
        - Migration a Pending
        - Migration b Pending
        - Migration c Pending
        - Migration d Pending
        - Migration a Running
        - Migration c Running
        - Migration b Running
        - Migration d Running
---
about: A Job that has a migration in flight goes first, and a job with no pod goes next.
settings:
  migration: {maxMigratingPerNode: 0, maxMigratingPerWorkload: 9, maxUnavailablePerWorkload: 9, skipCheckExpectedReplicas: true}
steps:
  - add:
      Node n1: {cpu: 8}
      Pod a: {cpu: 1, node: n1, priority: 5100, owner: Job/x}
      Pod b: {cpu: 1, node: n1, priority: 5200, owner: ReplicaSet/web}
      Pod c: {cpu: 1, node: n1, priority: 9100, owner: Job/x}
      Pod d: {cpu: 1, node: n1, priority: 7100, owner: ReplicaSet/web}
      Pod e: {cpu: 1, node: n1, priority: 9500, owner: Job/y}
      Pod f: {cpu: 1, node: n1, priority: 9500, owner: Job/y}
      PodMigrationJob f: {spec: {podRef: {name: f}}}
    run: 1s
    expect:
      decisions: [Migration f Pending, Migration f Running]
  - add:
      PodMigrationJob a: {spec: {podRef: {name: a}}}
      PodMigrationJob b: {spec: {podRef: {name: b}}}
      PodMigrationJob c: {spec: {podRef: {name: c}}}
      PodMigrationJob d: {spec: {podRef: {name: d}}}
      PodMigrationJob e: {spec: {podRef: {name: e}}}
      PodMigrationJob lost: {spec: {podRef: {name: lost}}}
    then:
      decisions:
        - Migration a Pending
        - Migration b Pending
        - Migration c Pending
        - Migration d Pending
        - Migration e Pending
        - Migration lost Pending
        - Migration e Running
        - Migration lost Failed: {reason: MissingPod}
        - Migration a Running
        - Migration c Running
        - Migration b Running
        - Migration d Running
---
about: A pod in no priority band is batch if it is best-effort, and otherwise prod.
settings:
  migration: {maxMigratingPerNode: 0, skipCheckExpectedReplicas: true}
steps:
  - add:
      Node n1: {cpu: 8}
      Pod u: {cpu: 1, node: n1, priority: 0, owner: ReplicaSet/u}
      Pod v: {cpu: 1, node: n1, priority: 5500, owner: ReplicaSet/v}
      Pod w: {node: n1, priority: 0, owner: ReplicaSet/w}
      PodMigrationJob u: {spec: {podRef: {name: u}}}
      PodMigrationJob v: {spec: {podRef: {name: v}}}
      PodMigrationJob w: {spec: {podRef: {name: w}}}
    then:
      decisions:
        - Migration u Pending
        - Migration v Pending
        - Migration w Pending
        - Migration w Running
        - Migration v Running
        - Migration u Running
---
about: Two pods leave a node at a time, and each job that ends lets one more start.
manual: [Evict]
ignore: [Evict, Bind]
steps:
  - add:
      Node n{1..2}: {cpu: 100}
      Pod w1-{1..30}: {node: n1, owner: ReplicaSet/w1}
      Pod w2-{1..30}: {node: n1, owner: ReplicaSet/w2}
      Pod w3-{1..30}: {node: n1, owner: ReplicaSet/w3}
      Pod w4-{1..30}: {node: n1, owner: ReplicaSet/w4}
      Pod w5-{1..30}: {node: n1, owner: ReplicaSet/w5}
      Pod w6-{1..30}: {node: n1, owner: ReplicaSet/w6}
      Pod w7-{1..30}: {node: n1, owner: ReplicaSet/w7}
      PodMigrationJob j1: {spec: {podRef: {name: w1-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: w2-1}}}
      PodMigrationJob j3: {spec: {podRef: {name: w3-1}}}
      PodMigrationJob j4: {spec: {podRef: {name: w4-1}}}
      PodMigrationJob j5: {spec: {podRef: {name: w5-1}}}
      PodMigrationJob j6: {spec: {podRef: {name: w6-1}}}
      PodMigrationJob j7: {spec: {podRef: {name: w7-1}}}
    run: 10s
    expect:
      decisions: ["Migration j{1..7} Pending", "Migration j{1..2} Running n2"]
      metrics: {"roadstead_migration_jobs{phase=Pending}": 5}
  - carry out: Evict w2-1
    run: 1m
    expect:
      decisions: [Migration j2 Succeeded, Migration j3 Running]
  - carry out: Evict w1-1
    run: 1m
    expect:
      decisions: [Migration j1 Succeeded, Migration j4 Running]
---
about: Of 3 replicas, 1 may move at a time.
settings: {migration: {maxMigratingPerNode: 0}}
steps:
  - add:
      Node n1: {}
      Pod web-{1..3}: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob j1: {spec: {podRef: {name: web-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: web-2}}}
    then:
      decisions: ["Migration j{1..2} Pending", "Migration j{1..1} Running"]
---
about: Of 4 replicas, 2 may move at a time.
settings: {migration: {maxMigratingPerNode: 0}}
steps:
  - add:
      Node n1: {}
      Pod web-{1..4}: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob j1: {spec: {podRef: {name: web-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: web-2}}}
      PodMigrationJob j3: {spec: {podRef: {name: web-3}}}
    then:
      decisions: ["Migration j{1..3} Pending", "Migration j{1..2} Running"]
---
about: Of 10 replicas, 2 may move at a time.
settings: {migration: {maxMigratingPerNode: 0}}
steps:
  - add:
      Node n1: {}
      Pod web-{1..10}: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob j1: {spec: {podRef: {name: web-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: web-2}}}
      PodMigrationJob j3: {spec: {podRef: {name: web-3}}}
    then:
      decisions: ["Migration j{1..3} Pending", "Migration j{1..2} Running"]
---
about: Of 11 replicas, 1 may move at a time.
settings: {migration: {maxMigratingPerNode: 0}}
steps:
  - add:
      Node n1: {}
      Pod web-{1..11}: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob j1: {spec: {podRef: {name: web-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: web-2}}}
    then:
      decisions: ["Migration j{1..2} Pending", "Migration j{1..1} Running"]
---
about: Of 19 replicas, 1 may move at a time.
settings: {migration: {maxMigratingPerNode: 0}}
steps:
  - add:
      Node n1: {}
      Pod web-{1..19}: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob j1: {spec: {podRef: {name: web-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: web-2}}}
    then:
      decisions: ["Migration j{1..2} Pending", "Migration j{1..1} Running"]
---
about: Of 20 replicas, 2 may move at a time.
settings: {migration: {maxMigratingPerNode: 0}}
steps:
  - add:
      Node n1: {}
      Pod web-{1..20}: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob j1: {spec: {podRef: {name: web-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: web-2}}}
      PodMigrationJob j3: {spec: {podRef: {name: web-3}}}
    then:
      decisions: ["Migration j{1..3} Pending", "Migration j{1..2} Running"]
---
about: Of 35 replicas, 3 may move at a time.
settings: {migration: {maxMigratingPerNode: 0}}
steps:
  - add:
      Node n1: {}
      Pod web-{1..35}: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob j1: {spec: {podRef: {name: web-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: web-2}}}
      PodMigrationJob j3: {spec: {podRef: {name: web-3}}}
      PodMigrationJob j4: {spec: {podRef: {name: web-4}}}
    then:
      decisions: ["Migration j{1..4} Pending", "Migration j{1..3} Running"]
---
about: A workload's only replica stays, unless it has the evict annotation.
ignore: [Evict, Bind]
steps:
  - add:
      Node n{1..2}: {}
      Pod lone: {node: n1, owner: ReplicaSet/lone}
      Pod willing: {node: n1, owner: ReplicaSet/willing, annotations: {descheduler.alpha.kubernetes.io/evict: "true"}}
      PodMigrationJob lone: {spec: {podRef: {name: lone}}}
      PodMigrationJob willing: {spec: {podRef: {name: willing}}}
    then:
      decisions:
        - Migration lone Pending
        - Migration willing Pending
        - Migration lone Failed: {reason: ForbiddenMigratePod, message: "*only replica*"}
        - Migration willing Running n2
---
about: A pod that is not ready counts against the workload's limit.
manual: [Evict]
steps:
  - add:
      Node n{1..3}: {}
      Pod web-{1..3}: {node: n1, owner: ReplicaSet/web}
      Pod web-{4..7}: {node: n2, owner: ReplicaSet/web}
      Pod web-8: {node: n3, owner: ReplicaSet/web, status: {conditions: [{type: Ready, status: "False"}]}}
      PodMigrationJob j1: {spec: {podRef: {name: web-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: web-4}}}
    run: 1m
    expect:
      decisions: ["Migration j{1..2} Pending", Migration j1 Running, Evict web-1]
  - update:
      Pod web-8: {status: {conditions: [{type: Ready, status: "True"}]}}
    then:
      decisions: [Migration j2 Running]
---
about: With eight replicas, the second eviction comes 150 s after the first, even across a restart.
ignore: [Bind]
steps:
  - add:
      Node n{1..2}: {cpu: 8}
      Pod web-{1..8}: {cpu: 1, node: n1, owner: ReplicaSet/web}
      PodMigrationJob j1: {spec: {podRef: {name: web-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: web-2}}}
    then:
      decisions: ["Migration j{1..2} Pending", "Migration j{1..2} Running n2", Evict web-1]
  - run: 1m
    restart:
  - run: 89999ms
    expect:
      decisions: [Migration j1 Succeeded]
  - run: 1ms
    expect:
      decisions: [Evict web-2]
---
about: Evictions of different workloads are a tenth of a second apart.
ignore: [Bind, Migration]
steps:
  - add:
      Node n{1..2}: {}
      Pod a-{1..2}: {node: n1, owner: ReplicaSet/a}
      Pod b-{1..2}: {node: n1, owner: ReplicaSet/b}
      PodMigrationJob a: {spec: {podRef: {name: a-1}}}
      PodMigrationJob b: {spec: {podRef: {name: b-1}}}
    run: 99ms
    expect:
      decisions: [Evict a-1]
  - run: 1ms
    expect:
      decisions: [Evict b-1]
---
about: The replicas that a manifest states count for more than the pods that are there.
settings: {migration: {maxMigratingPerNode: 0, maxMigratingPerWorkload: 20%, maxUnavailablePerWorkload: 50%}}
steps:
  - add:
      Node n1: {}
      Pod web-{1..4}: {node: n1, owner: ReplicaSet/web}
      ReplicaSet web: {spec: {replicas: 15}}
      PodMigrationJob j1: {spec: {podRef: {name: web-1}}}
      PodMigrationJob j2: {spec: {podRef: {name: web-2}}}
      PodMigrationJob j3: {spec: {podRef: {name: web-3}}}
      PodMigrationJob j4: {spec: {podRef: {name: web-4}}}
    then:
      decisions: ["Migration j{1..4} Pending", "Migration j{1..3} Running"]
---
about: A second job for a pod waits for the first, and then finds no pod.
ignore: [Bind]
steps:
  - add:
      Node n{1..2}: {}
      Pod web-{1..8}: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob j{1..2}: {spec: {podRef: {name: web-1}}}
    run: 1m
    expect:
      decisions:
        - Migration j{1..2} Pending
        - Migration j1 Running n2
        - Evict web-1
        - Migration j1 Succeeded
        - Migration j2 Failed: {reason: MissingPod}
