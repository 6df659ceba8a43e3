about: The same tree keeps Kueue's books beside a hierarchy. With all idle, p has 9 available and q has 12.
ignore: [Bind]
settings:
  yunikorn:
    queues: "partitions: [{name: default, queues: [{name: default, resources: {max: {vcore: 1}}}]}]"
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      Cohort both:
        spec:
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]
      ClusterQueue p:
        spec:
          namespaceSelector: {}
          cohortName: both
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 6, borrowingLimit: 5}]}]
      LocalQueue p: {spec: {clusterQueue: p}}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          cohortName: both
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4, lendingLimit: 1}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod p10: {cpu: 10, labels: {kueue.x-k8s.io/queue-name: p}}
      Pod p9: {cpu: 9, labels: {kueue.x-k8s.io/queue-name: p}}
    then:
      decisions: [Inadmissible p10, Admit p9]
  - delete: [Pod p10, Pod p9]
    add:
      Pod q13: {cpu: 13, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod q12: {cpu: 12, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Inadmissible q13, Admit q12]
