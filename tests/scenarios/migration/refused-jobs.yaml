about: A job fails rather than move a pod that was made after it, or drop what its spec demands.
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      Pod web-{1..5}: {node: n1, owner: ReplicaSet/web, metadata: {creationTimestamp: "2025-12-01T00:00:00Z"}}
      PodMigrationJob old: {metadata: {creationTimestamp: "2025-11-30T23:59:59Z"}, spec: {podRef: {name: web-1}}}
      PodMigrationJob placed: {spec: {podRef: {name: web-2}, reservationOptions: {template: {}}}}
      PodMigrationJob trial: {spec: {podRef: {name: web-3}, deleteOptions: {dryRun: [All]}}}
    then:
      decisions in any order:
        - Migration old Pending
        - Migration placed Pending
        - Migration trial Pending
        - Migration old Failed: {reason: MissingPod, message: "*made after the job"}
        - Migration placed Failed: {reason: ForbiddenMigratePod, message: "spec.reservationOptions*"}
        - Migration trial Failed: {reason: ForbiddenMigratePod, message: "spec.deleteOptions*"}
  - add:
      PodMigrationJob prompt:
        uid: u
        metadata: {creationTimestamp: "2025-12-01T00:00:00Z"}
        spec: {podRef: {name: web-4}, mode: EvictDirectly}
    run: 1s
    expect:
      decisions:
        - Migration prompt Pending: {jobUid: u}
        - Migration prompt Running: {jobUid: u}
        - Evict web-4
        - Bind web-4-r1
