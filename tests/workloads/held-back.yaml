about: A ClusterQueue whose admission checks never answer admits nothing until they are removed.
steps:
  - add:
      Node a: {cpu: 4}
      ResourceFlavor std: {}
      ClusterQueue listed:
        spec:
          namespaceSelector: {}
          admissionChecks: [provisioning]
          resourceGroups: &groups
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]
      ClusterQueue by-strategy:
        spec:
          namespaceSelector: {}
          admissionChecksStrategy: {admissionChecks: [{name: provisioning}]}
          resourceGroups: *groups
      LocalQueue listed: {spec: {clusterQueue: listed}}
      LocalQueue by-strategy: {spec: {clusterQueue: by-strategy}}
      Pod one: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: listed}}
      Pod two: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: by-strategy}}
    run: 1h
    expect:
      decisions in any order:
        - Inadmissible one: {short: checks, about: [provisioning]}
        - Inadmissible two: {short: checks, about: [provisioning]}
  - update: {ClusterQueue listed: {spec: {admissionChecks: null}}}
    then:
      decisions in any order: [Admit one, Bind one a, Inadmissible two]
  - update: {ClusterQueue by-strategy: {spec: {admissionChecksStrategy: null}}}
    then:
      decisions: [Admit two, Bind two a]
---
about: A Workload with a preemption gate takes no quota from another until the gate is removed.
steps:
  - add:
      Node a: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          preemption: {withinClusterQueue: LowerPriority}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod low: {cpu: 4, node: a, labels: {kueue.x-k8s.io/queue-name: q}}
      Workload w:
        spec:
          queueName: q
          priority: 9
          preemptionGates: [{name: example.com/gate}]
          podSets: [{template: {spec: {containers: [{resources: {requests: {cpu: 2}}}]}}}]
    run: 1h
    expect:
      decisions: [Inadmissible w: {short: quota}]
  - update: {Workload w: {spec: {preemptionGates: null}}}
    then:
      decisions: [Inadmissible w: {short: victims}, Evict low a for w]
---
about: Nor does it take room from a pod outside quota.
steps:
  - add:
      Node a: {cpu: 4}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod low: {cpu: 4, node: a}
      Workload w:
        spec:
          queueName: q
          preemptionGates: [{name: example.com/gate}]
          podSets: [{template: {spec: {priority: 9, containers: [{resources: {requests: {cpu: 2}}}]}}}]
    run: 1h
    expect:
      decisions: [Inadmissible w: {short: nodes}]
  - update: {Workload w: {spec: {preemptionGates: null}}}
    then:
      decisions: [Inadmissible w: {short: victims}, Evict low a for w]
