about: Shares count against a quota of GPUs by their size, over a restart too.
steps:
  - add:
      Node a: {gpus: 8}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [nvidia.com/gpu]
              flavors: [{name: std, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod whole: {gpus: 1, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod share-{1..2}: {annotations: {gpu-fraction: "0.4"}, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions in any order: [Admit whole, Bind whole a, "Admit share-{1..2}", "Bind share-{1..2} a"]
  - restart:
  - add:
      Pod more: {annotations: {gpu-fraction: "0.25"}, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions:
        - Inadmissible more: {message: "*nvidia.com/gpu*short by 50m*"}
  - delete: Pod share-1
    then:
      decisions:
        - Admit more
        - Bind more a: {devices: [1]}
---
about: A move reserves a share of one device, which only the replacement can take, over a restart too.
manual: [Evict]
policy: gpu
steps:
  - add:
      Node from: {gpus: 1}
      Node to: {gpus: 2}
      Pod web-1: {node: from, owner: ReplicaSet/web, annotations: {gpu-fraction: "0.6"}}
      Pod web-2: {node: from, owner: ReplicaSet/web}
      Pod whole: {node: to, gpus: 1}
      Pod small: {node: to, annotations: {gpu-fraction: "0.3"}}
      PodMigrationJob move: {spec: {podRef: {name: web-1}}}
    then:
      decisions: [Migration move Pending, Migration move Running to, Evict web-1 from for move]
  - restart:
  - add:
      Pod other: {annotations: {gpu-fraction: "0.5"}}
    then:
      decisions: [Unschedulable other]
  - carry out: Evict web-1
    then:
      decisions:
        - Bind web-1-r1 to: {devices: [1]}
