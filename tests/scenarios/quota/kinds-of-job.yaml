about: A JobSet starts in stages with room held for the rest, survives a restart, and is preempted whole.
steps:
  - add:
      Node n: {cpu: 5}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu, memory]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 5}, {name: memory, nominalQuota: 99Gi}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      # With a Job of its own in the input, its pods are left to the scenario.
      Job ring-init-0: {owner: JobSet/ring, labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true}}
      JobSet ring:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          suspend: true
          replicatedJobs:
            - {name: init, template: {spec: {template: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 1}}}]}}}}}
            - name: work
              replicas: 2
              dependsOn: [{name: init, status: Complete}]
              template: {spec: {template: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 2}}}]}}}}
      Pod rival: {cpu: 1}
    then:
      decisions:
        - Admit ring: {kind: JobSet, resume: true, flavors: {init: {cpu: std}, work: {cpu: std}}}
        - Unschedulable rival
      metrics: {"kueue_cluster_queue_resource_usage{resource=cpu}": 5}
  - delete: Pod rival
    update: {JobSet ring: {spec: {suspend: false}}}
    add: {Pod init: {cpu: 1, runs: 600, owner: Job/ring-init-0}}
    then:
      decisions: [Bind init n]
  - restart:
    run: 10m
    expect:
      decisions: []
      metrics: {"kueue_cluster_queue_resource_usage{resource=cpu}": 4}
  - add:
      Pod work-{1..2}:
        cpu: 2
        labels: {jobset.sigs.k8s.io/jobset-name: ring, jobset.sigs.k8s.io/replicatedjob-name: work}
    then:
      decisions: ["Bind work-{1..2} n"]
  - add: {Pod vip: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: q}, priority: 9}}
    then:
      decisions:
        - Inadmissible vip
        - Nominate vip
        - Inadmissible ring: {reason: InClusterQueue, suspend: true}
        - Evict work-1 n for vip: {job: ring, jobKind: JobSet}
        - Evict work-2 n for vip
---
about: A JobSet that restarts makes a finished pod again, and that finds a place.
steps:
  - add:
      Node n: {cpu: 5}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu, memory]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 5}, {name: memory, nominalQuota: 99Gi}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod init: {cpu: 1, runs: 5, owner: JobSet/ring}
      Pod work: {cpu: 2, owner: JobSet/ring}
      JobSet ring:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          replicatedJobs:
            - {name: init, template: {spec: {template: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 1}}}]}}}}}
            - {name: work, template: {spec: {template: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 2}}}]}}}}}
    run: 10s
    expect:
      decisions: [Admit ring, Bind work, Bind init]
  - add: {Pod init-again: {cpu: 1, owner: JobSet/ring}}
    then:
      decisions: [Admit ring, Bind init-again]
---
about: A RayJob and the RayCluster that copies its labels count once, and more workers queue one by one.
steps:
  - add:
      Node n: {cpu: 50}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu, memory]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 4}, {name: memory, nominalQuota: 99Gi}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      RayCluster tune-x:
        owner: RayJob/tune
        labels: {kueue.x-k8s.io/queue-name: q}
        spec: &cluster
          headGroupSpec: {template: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 1}}}]}}}
          workerGroupSpecs: [{groupName: small, minReplicas: 1, template: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 1.5}}}]}}}]
      Pod head: {cpu: 1, owner: RayCluster/tune-x, labels: {ray.io/node-type: head}}
      RayJob tune:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec: {submissionMode: HTTPMode, rayClusterSpec: *cluster}
    then:
      decisions: [Admit tune: {kind: RayJob}, Bind head]
      metrics: {"kueue_cluster_queue_resource_usage{resource=cpu}": 2.5}
  - add: {"Pod worker-{1..3}": {cpu: 1500m, owner: RayCluster/tune-x}}
    then:
      decisions in any order: [Bind worker-1, Admit tune, Bind worker-2, Inadmissible tune: {short: quota}]
      metrics: {"kueue_cluster_queue_resource_usage{resource=cpu}": 4}
---
about: Each group of a LeaderWorkerSet is a workload. It keeps its quota while it restarts, until it is scaled away.
steps:
  - add:
      Node n: {cpu: 50}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu, memory]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 5}, {name: memory, nominalQuota: 99Gi}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      LeaderWorkerSet llm:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec: {replicas: 2, leaderWorkerTemplate: {size: 3, workerTemplate: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 1}}}]}}}}
      Pod llm-0: &first
        cpu: 1
        owner: StatefulSet/llm
        labels: {leaderworkerset.sigs.k8s.io/name: llm, leaderworkerset.sigs.k8s.io/group-index: "0"}
      Pod llm-1:
        cpu: 1
        owner: StatefulSet/llm
        labels: {leaderworkerset.sigs.k8s.io/name: llm, leaderworkerset.sigs.k8s.io/group-index: "1"}
    then:
      decisions: [Admit llm-0: {kind: LeaderWorkerSet}, Bind llm-0, Inadmissible llm-1: {short: quota}]
  - add: {"Pod llm-0-{1..2}": *first}
    then:
      decisions: ["Bind llm-0-{1..2}"]
  - delete: [Pod llm-0, Pod llm-0-1, Pod llm-0-2]
    restart:
    run: 1m
    expect:
      decisions: []
      metrics: {"kueue_cluster_queue_resource_usage{resource=cpu}": 3}
  - delete: Pod llm-1
    update: {LeaderWorkerSet llm: {spec: {replicas: 0}}}
    then:
      metrics: {"kueue_cluster_queue_resource_usage{resource=cpu}": 0}
---
about: A TrainJob has the pod sets of the JobSet that its runtime makes.
steps:
  - add:
      Node n: {cpu: 50}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu, memory]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 50}, {name: memory, nominalQuota: 99Gi}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      TrainJob tune: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {suspend: true, trainer: {numNodes: 2}}}
      Job tune-node-0: {owner: JobSet/tune, spec: {parallelism: 0}}
      JobSet tune:
        owner: TrainJob/tune
        spec:
          replicatedJobs: [{name: node, template: {spec: {parallelism: 2, template: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 3}}}]}}}}}]
    then:
      decisions: [Admit tune: {kind: TrainJob, resume: true}]
      metrics: {"kueue_cluster_queue_resource_usage{resource=cpu}": 6}
  - update: {TrainJob tune: {status: {conditions: [{type: Failed, status: "True"}]}}}
    then:
      metrics: {"kueue_cluster_queue_resource_usage{resource=cpu}": 0}
---
about: A kind from the configuration is admitted whole.
settings:
  jobKinds:
    - group: example.com
      kind: Sweep
      suspend: spec.paused
      podSets: [{each: spec.roles, template: pod, count: copies, labels: {example.com/role: "{name}"}}]
steps:
  - add:
      Node n: {cpu: 50}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu, memory]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 4}, {name: memory, nominalQuota: 99Gi}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Sweep big: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {paused: true, roles: [{name: a, copies: 5, pod: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 1}}}]}}}]}}
      Sweep small: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {paused: true, roles: [{name: a, copies: 2, pod: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 1}}}]}}}]}}
    then:
      decisions: [Inadmissible big, Admit small: {kind: Sweep, resume: true}, "Bind small-a-0000{1..2}"]
---
about: A Job that is admitted in part asks for all its pods again after an eviction.
ignore: [Bind, Evict, Nominate]
steps:
  - add:
      Node n: {cpu: 50}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu, memory]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 8}, {name: memory, nominalQuota: 99Gi}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod first: {cpu: 5, runs: 10, labels: {kueue.x-k8s.io/queue-name: q}, priority: 9}
      Job sweep:
        labels: {kueue.x-k8s.io/queue-name: q}
        annotations: {kueue.x-k8s.io/job-min-parallelism: "2"}
        spec: {parallelism: 7, template: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 1}}}]}}}
    then:
      decisions: [Admit first, Admit sweep: {counts: {main: 3}}]
  - restart:
    run: 10s
    expect:
      decisions: []
      metrics: {"kueue_cluster_queue_resource_usage{resource=cpu}": 3}
  - add: {Pod vip: {cpu: 8, runs: 10, labels: {kueue.x-k8s.io/queue-name: q}, priority: 9}}
    run: 20s
    expect:
      decisions:
        - Inadmissible vip
        - Inadmissible sweep: {reason: InClusterQueue}
        - Admit vip
        - Inadmissible sweep: {short: quota}
        - Admit sweep: {counts: {main: 7}}
---
about: The time limit counts all of a job's admissions, and raising it brings the job back.
ignore: [Bind, Evict, Nominate]
steps:
  - add:
      Node n: {cpu: 50}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu, memory]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 1}, {name: memory, nominalQuota: 99Gi}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Job long:
        labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/max-exec-time-seconds: "60"}
        spec: {template: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 1}}}]}}}
    run: 40s
  - add: {Pod vip: {cpu: 1, runs: 100, labels: {kueue.x-k8s.io/queue-name: q}, priority: 9}}
    run: 110s
    expect:
      decisions: [Admit long, Inadmissible vip, Inadmissible long, Admit vip, Inadmissible long, Admit long]
  - restart:
    run: 11s
    expect:
      decisions:
        - Inadmissible long: {reason: MaximumExecutionTimeExceeded, suspend: true}
        - Inadmissible long: {cause: OutOfTime}
  - update: {Job long: {labels: {kueue.x-k8s.io/max-exec-time-seconds: "600"}}}
    then:
      decisions: [Admit long]
---
about: A running job that is suspended by hand gives up its quota, and queues again when it is resumed.
ignore: [Bind, Evict]
steps:
  - add:
      Node n: {cpu: 50}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu, memory]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 1}, {name: memory, nominalQuota: 99Gi}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Job train: {labels: {kueue.x-k8s.io/queue-name: q}, spec: {template: {spec: {terminationGracePeriodSeconds: 0, containers: [{resources: {requests: {cpu: 1}}}]}}}}
    then:
      decisions: [Admit train]
  - update: {Job train: {spec: {suspend: true}}}
    then:
      decisions: [Inadmissible train: {reason: Held, message: "it was suspended*"}, Inadmissible train: {cause: Held}]
  - restart:
    add: [{type: RELIST, id: r, kinds: []}, {type: SYNCED, id: r}]
    run: 1h
    expect:
      decisions: [Synced r]
      metrics: {"kueue_cluster_queue_resource_usage{resource=cpu}": 0}
  - update: {Job train: {spec: {suspend: false}}}
    then:
      decisions: [Admit train]
---
about: A pod waits while the kind of its job cannot be listed, and a relist sweeps jobs by the name of their kind.
steps:
  - add:
      - {type: RELIST, id: r, kinds: [JobSet]}
      - {kind: Node, metadata: {name: n}, status: {allocatable: {pods: 9}}}
      - {kind: LocalQueue, metadata: {name: q}, spec: {clusterQueue: q}}
      - {kind: Pod, metadata: {name: p, ownerReferences: [{kind: JobSet, name: ring, controller: true}]}}
      - {type: SYNCED, id: r, unlisted: [JobSet.jobset.x-k8s.io]}
    then:
      decisions: [Synced r, Inadmissible p: {cause: KindUnlisted}]
  - add: {JobSet ring: {labels: {kueue.x-k8s.io/queue-name: q}}}
    then:
      decisions: [Inadmissible ring: {cause: NotFound}]
  - add: [{type: RELIST, id: s, kinds: [JobSet]}, {type: SYNCED, id: s}]
    then:
      decisions: [Synced s, Bind p]
---
about: A RayCluster whose autoscaler wants more workers than its quota has keeps running, and gets as many as fit.
ignore: [Admit]
steps:
  - add:
      Node n: {cpu: 50}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: std, resources: [{name: cpu, nominalQuota: 3}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod ray-head: {cpu: 1, owner: RayCluster/ray, labels: {ray.io/node-type: head}}
      RayCluster ray:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          enableInTreeAutoscaling: true
          autoscalerOptions: {resources: {requests: {cpu: 0}}}
          headGroupSpec: {template: &one {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}
          workerGroupSpecs: [{groupName: g, replicas: 0, minReplicas: 0, template: *one}]
    then:
      decisions: [Bind ray-head]
  - update:
      RayCluster ray: {spec: {workerGroupSpecs: [{groupName: g, replicas: 3, minReplicas: 0, template: *one}]}}
    add:
      Pod ray-{1..3}: {cpu: 1, owner: RayCluster/ray, labels: {ray.io/node-type: worker, ray.io/group: g}}
    run: 1h
    expect:
      decisions: ["Bind ray-{1..2}", Inadmissible ray: {cause: InsufficientQuota}]
      placed: {ray-head: n}
