about: A pod group queues when it is whole, releases what succeeds, and keeps the slot of what fails.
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
      Pod p-{1..2}: &member
        cpu: 2
        labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/pod-group-name: g}
        annotations: {kueue.x-k8s.io/pod-group-total-count: "3"}
    then:
      decisions: [Inadmissible g: {short: members, message: only 2 of the 3 pods that it needs exist}]
      metrics: {kueue_pending_workloads: 0}
  - add: {Pod p-3: *member}
    then:
      decisions: [Admit g: {pods: [p-1, p-2, p-3]}, "Bind p-{1..3} n"]
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 6
  - update: {Pod p-1: {status: {phase: Succeeded}}}
    then:
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 4
  - update: {Pod p-2: {status: {phase: Failed}}}
    restart:
    then:
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 4
  - add: {Pod replacement: *member}
    then:
      decisions: [Bind replacement n]
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 4
  - update:
      Pod p-3: {status: {phase: Succeeded}}
      Pod replacement: {status: {phase: Succeeded}}
    then:
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=q}: 0
        kueue_admitted_active_workloads: 0
