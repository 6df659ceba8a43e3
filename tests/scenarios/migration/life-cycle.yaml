about: The new place is reserved before the eviction, kept from other pods, and taken by the replacement.
manual: [Evict]
steps:
  - add:
      Node n1: {cpu: 3}
      Node n2: {cpu: 4}
      Pod web-1: {cpu: 3, node: n1, owner: ReplicaSet/web}
      Pod web-2: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob move: {spec: {podRef: {namespace: default, name: web-1}, ttl: 5m0s}}
    then:
      decisions:
        - Migration move Pending: {pod: web-1}
        - Migration move Running n2: {reason: ReservationScheduled, from: n1}
        - Evict web-1 n1 for move: {reason: Migrated}
  - add:
      Pod other: {cpu: 2}
    then:
      decisions: [Unschedulable other]
  - restart:
    carry out: Evict web-1
    then:
      decisions: [Bind web-1-r1 n2]
  - run: 30s
    expect:
      decisions:
        - Migration move Succeeded n2: {reason: BoundPodReady}
        - Bind other n1
      metrics:
        roadstead_reservations: 0
        roadstead_migrations_total{phase=Succeeded}: 1
---
about: With no room elsewhere the pod is left alone, and the job times out.
steps:
  - add:
      Node n1: {cpu: 3}
      Node n2: {cpu: 2}
      Pod web-1: {cpu: 3, node: n1, owner: ReplicaSet/web}
      Pod web-2: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    run: 299s
    expect:
      decisions:
        - Migration move Pending
        - Migration move Running: {reason: ReservationCreated, node: null}
  - run: 1s
    expect:
      decisions:
        - Migration move Failed: {reason: Timeout}
      placed: {web-1: n1}
      metrics: {roadstead_reservations: 0}
  - update:
      PodMigrationJob move: {labels: {seen: again}}
      Node n2: {cpu: 4}
    run: 1h
    expect:
      decisions: []
---
about: A job that waits for room goes ahead within three seconds of getting it.
steps:
  - add:
      Node n{1..2}: {cpu: 3}
      Pod web-1: {cpu: 3, node: n1, owner: ReplicaSet/web}
      Pod web-2: {cpu: 3, node: n2, owner: ReplicaSet/web}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    run: 10s
  - add:
      Node n3: {cpu: 3}
    run: 3s
    expect:
      decisions:
        - Migration move Pending
        - Migration move Running
        - Migration move Running n3
        - Evict web-1 n1
        - Bind web-1-r1 n3
---
about: Only the replacement takes the room, not a sibling that was already waiting.
settings:
  migration: {maxUnavailablePerWorkload: 2}
manual: [Evict]
ignore: [Migration, Unschedulable]
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      Pod web-1: {cpu: 2, node: n1, owner: ReplicaSet/web}
      Pod web-2: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
      Pod web-3: {cpu: 2, owner: ReplicaSet/web}
    then:
      decisions: [Evict web-1]
  - restart:
    carry out: Evict web-1
    then:
      decisions: [Bind web-1-r1 n2]
---
about: A refused Bind gives the room back to the reservation, and the job succeeds only once the pod is ready.
manual: [Bind]
ignore: [Unschedulable]
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      Pod web-1: {cpu: 2, node: n1, owner: ReplicaSet/web, terminationGracePeriodSeconds: 0}
      Pod web-2: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    then:
      decisions: [Migration move Pending, Migration move Running n2, Evict web-1, Bind web-1-r1 n2]
  - refuse: Bind web-1-r1
    add:
      Pod thief: {cpu: 2, nodeSelector: {kubernetes.io/hostname: n2}}
    run: 5s
    expect:
      decisions: [Bind web-1-r1 n2]
  - update:
      Pod web-1-r1: {nodeName: n2, status: {phase: Pending}}
    run: 5s
    expect:
      decisions: []
  - update:
      Pod web-1-r1: {status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}
    then:
      decisions: [Migration move Succeeded n2]
---
about: A refused eviction is tried again, and the room is kept meanwhile.
manual: [Evict]
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      Pod web-1: {cpu: 2, node: n1, owner: ReplicaSet/web}
      Pod web-2: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    then:
      decisions: [Migration move Pending, Migration move Running n2, Evict web-1]
  - refuse: Evict web-1
    add:
      Pod other: {cpu: 2}
    run: 29s
    expect:
      decisions: [Unschedulable other]
  - run: 4s
    expect:
      decisions: [Evict web-1]
---
about: The destination is checked again just before the eviction.
steps:
  - add:
      Node n{1..3}: {cpu: 2}
      Pod web-1: {cpu: 2, node: n1, owner: ReplicaSet/web, labels: {app: web}}
      Pod web-2: {node: n1, owner: ReplicaSet/web, labels: {app: web}}
      PodDisruptionBudget web: {spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    run: 1m
    expect:
      decisions: [Migration move Pending, Migration move Running n2]
  - update:
      Node n2: {taints: [broken]}
      PodDisruptionBudget web: {spec: {minAvailable: 1}}
    run: 3s
    expect:
      decisions: [Migration move Running n3, Evict web-1, Bind web-1-r1 n3]
      metrics: {roadstead_reservations: 1}
---
about: A StatefulSet's pod is replaced only once it is gone, and the room waits for that.
ignore: [Unschedulable]
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      Pod db-0: {cpu: 2, node: n1, owner: StatefulSet/db, terminationGracePeriodSeconds: 600}
      Pod db-1: {node: n1, owner: StatefulSet/db}
      PodMigrationJob move: {spec: {podRef: {name: db-0}, ttl: 1m}}
    run: 10s
  - add:
      Pod db-2: {cpu: 2, owner: StatefulSet/db}
    run: 590s
    expect:
      decisions in any order:
        - Migration move Pending
        - Migration move Running n2
        - Evict db-0
        - Bind db-0* n2
        - Bind db-2 n1
        - Migration move Succeeded n2
---
about: EvictDirectly reserves nothing, and succeeds when the pod is gone.
ignore: [Unschedulable]
steps:
  - add:
      Node n1: {cpu: 2}
      Pod web-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/web}
      PodMigrationJob move: {spec: {podRef: {name: web-1}, mode: EvictDirectly}}
    run: 29s
    expect:
      decisions: [Migration move Pending, Migration move Running, Evict web-1]
  - run: 1s
    expect:
      decisions:
        - Migration move Succeeded: {reason: EvictComplete}
        - Bind web-1-r1 n1
---
about: For a pod that has no node nothing is evicted, and the job succeeds once it is scheduled.
ignore: [Unschedulable]
steps:
  - add:
      Node n1: {cpu: 1}
      Pod web-{1..2}: {cpu: 1, owner: ReplicaSet/web}
    run: 1s
  - add:
      PodMigrationJob move: {spec: {podRef: {name: web-2}}}
    run: 1s
  - add:
      Node n2: {cpu: 1}
    then:
      decisions:
        - Bind web-1 n1
        - Migration move Pending
        - Migration move Running: {reason: PodPending}
        - Bind web-2 n2
        - Migration move Succeeded: {reason: PodScheduled}
---
about: A paused job stays as it is, and one whose manifest is deleted gives its room back.
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      Pod web-1: {cpu: 2, node: n1, owner: ReplicaSet/web, labels: {app: web}}
      Pod web-2: {node: n1, owner: ReplicaSet/web}
      PodDisruptionBudget web: {spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}
      PodMigrationJob move: {spec: {podRef: {name: web-1}, paused: true}}
    run: 10m
    expect:
      decisions: [Migration move Pending]
  - update:
      PodMigrationJob move: {spec: {paused: false}}
    add:
      Pod other: {cpu: 2}
    then:
      decisions: [Migration move Running n2, Unschedulable other]
  - delete: PodMigrationJob move
    then:
      decisions:
        - Migration move Aborted: {reason: Withdrawn}
        - Bind other n2
---
about: Each way of failing frees the reservation.
manual: [Evict]
ignore: [Evict]
steps:
  - add:
      Node n1: {cpu: 6}
      Node n{2..4}: {cpu: 2}
      Pod a-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/a}
      Pod b-{1..2}: {cpu: 2, node: n1, owner: ReplicaSet/b}
      PodMigrationJob a: {spec: {podRef: {name: a-1}}}
      PodMigrationJob b: {spec: {podRef: {name: b-1}}}
    then:
      decisions: [Migration a Pending, Migration b Pending, Migration a Running n2, Migration b Running n3]
  - delete: [Pod b-1, Node n2]
    then:
      decisions:
        - Migration a Failed: {reason: MissingReservation}
        - Migration b Failed: {reason: MissingPod}
      metrics: {roadstead_reservations: 0}
---
about: Jobs that cannot be carried out say why.
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      Pod web-{1..2}: {node: n1, owner: ReplicaSet/web}
      Pod db: {node: n1, uid: new}
      PodMigrationJob nameless: {spec: {}}
      PodMigrationJob old-uid: {spec: {podRef: {name: db, uid: old}}}
      PodMigrationJob over: {spec: {podRef: {name: web-1}}, status: {phase: Succeeded}}
      PodMigrationJob stale:
        metadata: {creationTimestamp: "2025-12-31T23:00:00Z"}
        spec: {podRef: {name: web-1}, ttl: 5m}
    then:
      decisions:
        - Migration nameless Pending
        - Migration old-uid Pending
        - Migration stale Pending
        - Migration stale Failed: {reason: Timeout}
        - Migration nameless Failed: {reason: InvalidPodRef}
        - Migration old-uid Failed: {reason: MissingPod}
  - reject:
      add: {PodMigrationJob odd: {spec: {podRef: {name: web-1}, ttl: soon}}}
      because: "spec.ttl: 'soon' is not a duration"
  - reject:
      add: {PodMigrationJob odd: {spec: {podRef: {name: web-1}, mode: Gently}}}
      because: "spec.mode: 'Gently' is not one of ReservationFirst, EvictDirectly"
---
about: When a replacement is preempted, its room goes to the preemptor and not back to the reservation.
ignore: [Migration, Unschedulable, Nominate]
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      Pod web-1: {cpu: 2, node: n1, owner: ReplicaSet/web}
      Pod web-2: {node: n1, owner: ReplicaSet/web}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    run: 1s
  - add:
      Pod high: {cpu: 2, priority: 9, nodeSelector: {kubernetes.io/hostname: n2}}
    run: 1s
  - delete: Pod web-1-r1
    then:
      decisions: [Evict web-1, Bind web-1-r1 n2, Evict web-1-r1 n2 for high, Bind high n2]
---
about: A pod of the same controller that asks for something else is not the replacement.
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      Pod worker-{1..2}: {cpu: 1, node: n1, owner: Cluster/ray}
      Pod other: {cpu: 1, node: n2}
      PodMigrationJob move: {spec: {podRef: {name: worker-1}}}
    then:
      decisions: [Migration move Pending, Migration move Running n2, Evict worker-1]
  - add:
      Pod monitor: {cpu: 500m, owner: Cluster/ray}
      Pod elsewhere: {cpu: 1, owner: Cluster/ray, nodeSelector: {disk: ssd}}
    run: 20s
    expect: {decisions: []}
  - add: {Pod worker-3: {cpu: 1, owner: Cluster/ray}}
    then: {decisions: [Bind worker-3 n2]}
---
about: If no like pod follows the old one's going, a resized one is the replacement after all.
manual: [Evict]
ignore: [Unschedulable]
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      Pod web-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/web}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    then:
      decisions: [Migration move Pending, Migration move Running n2, Evict web-1]
  - add: {Pod resized: {cpu: 1500m, owner: ReplicaSet/web}}
    delete: Pod web-1
    run: 9s
    expect: {decisions: []}
  - restart:
    run: 2s
    expect: {decisions: [Bind resized n2, Migration move Succeeded n2]}
---
about: A replacement that is preempted, and whose Bind is then refused, does not take its room back.
manual: [Bind, Evict]
ignore: [Migration, Unschedulable, Nominate]
steps:
  - add:
      Node a: {cpu: 1}
      Node b: {cpu: 2, labels: {big: "yes"}}
      Pod web-1: {cpu: 1, node: a, owner: ReplicaSet/web}
      Pod web-2: {cpu: 1, node: b, owner: ReplicaSet/web, priority: 1}
      PodMigrationJob move: {spec: {podRef: {name: web-1, namespace: default}}}
    run: 20s
  - carry out: Evict web-1
    run: 40s
    expect:
      decisions: [Evict web-1 a, Bind web-1-r1 b]
  - add: {Pod rush: {cpu: 1, priority: 9, nodeSelector: {big: "yes"}}}
    then:
      decisions: [Evict web-1-r1 b]
  - refuse: Bind web-1-r1
    run: 20s
    expect:
      decisions in any order: [Bind rush b, Bind web-1-r1 a]
