about: Room is cleared on two nodes for a gang, and nobody moves for half of it.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Migration, Unschedulable, Inadmissible, Admit]
steps:
  - add:
      Node n{1..3}: {gpus: 2}
      Pod a-1: {gpus: 1, node: n1, owner: ReplicaSet/a}
      Pod b-1: {gpus: 1, node: n2, owner: ReplicaSet/b}
      Pod a-2: {node: n3, owner: ReplicaSet/a}
      Pod b-2: {node: n3, owner: ReplicaSet/b}
      Pod fixed: {gpus: 1, node: n3}
      PodGroup train: {apiVersion: scheduling.x-k8s.io/v1alpha1, spec: {minMember: 2}}
      Pod train-{1..2}: {gpus: 2, labels: {scheduling.x-k8s.io/pod-group: train}}
    run: 10m
    expect:
      decisions: []
  - add: {Node n4: {gpus: 1}}
    run: 15s
    restart:
  - add: {Pod latecomer: {gpus: 1}}
    run: 10m
    expect:
      decisions in any order:
        - Evict a-1 n1 for train
        - Evict b-1 n2 for train
        - Bind a-1-r1
        - Bind b-1-r1
        - Bind train-{1..2}
      placed: {latecomer: null}
      metrics: {roadstead_reservations: 0}
---
about: Room is cleared for a suspended Job, on the tainted nodes that its flavor tolerates.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Migration, Unschedulable, Inadmissible]
steps:
  - add:
      Node n{1..2}: {gpus: 2, labels: {pool: gpu}, taints: [gpu]}
      Pod web-1: {gpus: 1, node: n1, owner: ReplicaSet/web, tolerates: [gpu]}
      Pod web-2: {gpus: 1, node: n2, owner: ReplicaSet/web, tolerates: [gpu]}
      ResourceFlavor gpu: {spec: {nodeLabels: {pool: gpu}, tolerations: [{key: gpu, operator: Exists}]}}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [nvidia.com/gpu]
              flavors: [{name: gpu, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Job train:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          suspend: true
          template: {spec: {containers: [{name: main, resources: {requests: {nvidia.com/gpu: 2}}}]}}
    run: 10m
    expect:
      decisions: [Evict web-1 n1 for train, Bind web-1-r1 n2, Admit train, Bind train-* n1]
      metrics: {roadstead_reservations: 0}
---
about: A gang's member moves only while the gang stays at its minimum.
ignore: [Bind, Admit]
steps:
  - add:
      Node n{1..2}: {}
      PodGroup tight: {apiVersion: scheduling.x-k8s.io/v1alpha1, spec: {minMember: 2}}
      PodGroup loose: {apiVersion: scheduling.x-k8s.io/v1alpha1, spec: {minMember: 2}}
      Pod tight-{1..2}: {node: n1, owner: Job/tight, labels: {scheduling.x-k8s.io/pod-group: tight}}
      Pod loose-{1..3}: {node: n1, owner: Job/loose, labels: {scheduling.x-k8s.io/pod-group: loose}}
      PodMigrationJob loose: {spec: {podRef: {name: loose-1}}}
      PodMigrationJob tight: {spec: {podRef: {name: tight-1}}}
    run: 1m
    expect:
      decisions:
        - Migration loose Pending
        - Migration tight Pending
        - Migration loose Running n2
        - Migration tight Failed: {reason: ForbiddenMigratePod, message: "*rest of its gang"}
        - Evict loose-1
        - Migration loose Succeeded n2
---
about: A queued pod moves within its flavor, and a rival that waits does not get its quota.
ignore: [Inadmissible, Admit]
steps:
  - add:
      Node n1: {cpu: 2, labels: {pool: a}}
      Node n2: {cpu: 100}
      Node n3: {cpu: 2, labels: {pool: a}}
      ResourceFlavor a: {spec: {nodeLabels: {pool: a}}}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups: [{coveredResources: [cpu], flavors: [{name: a, resources: [{name: cpu, nominalQuota: 2}]}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod web-{1..2}: {cpu: 1, node: n1, owner: ReplicaSet/web, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod rival: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q}}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    run: 1m
    expect:
      decisions:
        - Migration move Pending
        - Migration move Running n3
        - Evict web-1
        - Bind web-1-r1 n3
        - Migration move Succeeded n3
