about: The head whose queue would have the lower weighted share goes first.
settings: {quota: {fairSharing: {}}}
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      Cohort pool:
        spec:
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 12}]}]
      ClusterQueue a:
        spec:
          namespaceSelector: {}
          cohortName: pool
          preemption: {reclaimWithinCohort: Any}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0}]}]
      LocalQueue a: {spec: {clusterQueue: a}}
      ClusterQueue b:
        spec:
          namespaceSelector: {}
          cohortName: pool
          preemption: {reclaimWithinCohort: Any}
          fairSharing: {weight: 2}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0}]}]
      LocalQueue b: {spec: {clusterQueue: b}}
      Pod a-running: {cpu: 3, node: n, labels: {kueue.x-k8s.io/queue-name: a}}
      Pod b-running: {cpu: 5, node: n, labels: {kueue.x-k8s.io/queue-name: b}}
      Pod a-head: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: a}}
      Pod b-head: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: b}}
    then:
      decisions: [Admit b-head, Admit a-head]
---
about: Preemption stops when the shares are equal, and the victims' replacements take nothing back.
settings: {quota: {fairSharing: {}}}
ignore: [Bind, Nominate, Inadmissible]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      Cohort pool:
        spec:
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 12}]}]
      ClusterQueue a:
        spec:
          namespaceSelector: {}
          cohortName: pool
          preemption: {reclaimWithinCohort: Any}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0}]}]
      LocalQueue a: {spec: {clusterQueue: a}}
      ClusterQueue b:
        spec:
          namespaceSelector: {}
          cohortName: pool
          preemption: {reclaimWithinCohort: Any}
          fairSharing: {weight: 2}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0}]}]
      LocalQueue b: {spec: {clusterQueue: b}}
      Pod a-{1..6}: {cpu: 2, node: n, owner: ReplicaSet/a, labels: {kueue.x-k8s.io/queue-name: a}}
      Pod b-{1..5}: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: b}}
    run: 1h
    expect:
      decisions:
        - Evict a-6 n for b-1: {reason: InCohortFairSharing}
        - Evict a-5 n for b-2
        - Evict a-4 n for b-3
        - Evict a-3 n for b-4
        - Admit b-{1..4}
      placed: {b-5: null}
      metrics:
        kueue_cluster_queue_resource_usage{cluster_queue=a}: 4
        kueue_cluster_queue_resource_usage{cluster_queue=b}: 8
