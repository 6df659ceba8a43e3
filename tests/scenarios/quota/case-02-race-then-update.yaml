about: Quota freed during an attempt counts if it is enough. Only a change of substance unparks a workload.
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod big: {cpu: 3, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod small: {cpu: 1, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Workload w:
        spec:
          queueName: q
          podSets: [{template: {spec: {containers: [{resources: {requests: {cpu: 2}}}]}}}]
  - begin: first
    decide: first
    delete: Pod small
    finish: first
    expect:
      decisions: [Inadmissible w]
      metrics:
        kueue_pending_workloads{status=active}: 0
        kueue_pending_workloads{status=inadmissible}: 1
  - update: {Workload w: {labels: {edited: "yes"}}}
    expect:
      metrics:
        kueue_pending_workloads{status=inadmissible}: 1
  - update: {Workload w: {spec: {priority: 7}}}
    expect:
      metrics:
        kueue_pending_workloads{status=active}: 1
        kueue_pending_workloads{status=inadmissible}: 0
  - begin: second
    decide: second
    delete: Pod big
    finish: second
    expect:
      metrics:
        kueue_pending_workloads{status=active}: 1
    then:
      decisions: [Admit w]
