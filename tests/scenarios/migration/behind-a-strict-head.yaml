about: Nobody is moved for a pod that a blocked head has since overtaken in its StrictFIFO queue.
settings: {migration: {strategies: {defragmentation: {}}}}
ignore: [Unschedulable, Inadmissible]
steps:
  - add:
      Node n{1..2}: {cpu: 2}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          queueingStrategy: StrictFIFO
          resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod pinned: {cpu: 1, node: n1}
      Pod filler: {cpu: 1, node: n1}
      Pod mover-{1..3}: {cpu: 300m, node: n2, owner: ReplicaSet/small}
      Pod wide: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: q}}
    run: 1s
  - add: {Pod head: {cpu: 9, priority: 9, labels: {kueue.x-k8s.io/queue-name: q}}}
    delete: Pod filler
    run: 1h
    expect: {decisions: []}
  - delete: Pod head
    run: 1h
    expect:
      placed: {wide: n2}
