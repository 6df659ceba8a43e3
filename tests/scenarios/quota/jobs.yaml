about: A Job is one workload. Its room is held until its pods come, and its Admit is repeated until it starts.
steps:
  - add:
      Node n: {cpu: 4}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      WorkloadPriorityClass urgent: {value: 10}
      # A pod of its own keeps the simulated cluster from making the others.
      Pod train-0: {owner: Job/train, status: {phase: Failed}}
      Job train:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          suspend: true
          parallelism: 5
          completions: 2
          template: {spec: {containers: [{resources: {limits: {cpu: 2}}}]}}
      Pod rival: {cpu: 1}
    then:
      decisions:
        - Admit train: {kind: Job, pods: [], held: [{podSet: main, node: n}, {podSet: main, node: n}]}
        - Unschedulable rival
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 4
  - restart:
    add: [{type: RELIST, id: r, kinds: []}, {type: SYNCED, id: r}]
    then:
      decisions: [Synced r, Admit train: {repeats: 1}]
  - add: {"Pod train-{1..2}": {cpu: 2, owner: Job/train}}
    then:
      decisions: ["Bind train-{1..2} n"]
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 4
  - add: {Pod vip: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/priority-class: urgent}}}
    then:
      decisions:
        - Inadmissible vip
        - Nominate vip
        - Inadmissible train: {kind: Job, reason: InClusterQueue}
        - Evict train-1 n for vip: {job: train}
        - Evict train-2 n for vip: {job: train}
---
about: A Job, the Workload that Kueue made for it and its pods count once, and release quota as they finish.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 10}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Job train:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          parallelism: 2
          completions: 3
          template: &pods
            metadata: {annotations: {roadstead/run-seconds: "10"}}
            spec: {containers: [{resources: {requests: {cpu: 2}}}]}
  - add:
      Workload job-train-1a2b:
        owner: Job/train
        spec:
          queueName: q
          podSets: [{count: 2, template: *pods}]
    then:
      decisions: [Admit train: {pods: [train-00001, train-00002]}]
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 4
  - run: 10s
    expect:
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 2
  - run: 10s
    expect:
      decisions: []
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 0
