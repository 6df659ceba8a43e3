about: While an AdmissionHold exists no ClusterQueue admits, and plain pods are scheduled.
steps:
  - add:
      Node a: {cpu: 4}
      ResourceFlavor any: {}
      ClusterQueue shared:
        spec:
          namespaceSelector: {}
          resourceGroups: [{coveredResources: [cpu], flavors: [{name: any, resources: [{name: cpu, nominalQuota: 4}]}]}]
      LocalQueue team: {spec: {clusterQueue: shared}}
      AdmissionHold kueue: {reason: Kueue runs}
      Pod queued: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: team}}
      Pod plain: {cpu: 1}
    then:
      decisions in any order:
        - Inadmissible queued: {message: "ClusterQueue 'shared' admits nothing while Kueue runs"}
        - Bind plain a
      warnings: [no ClusterQueue admits anything while Kueue runs]
  - restart:
    then: {decisions: []}
  - delete: AdmissionHold kueue
    then:
      decisions: [Admit queued, Bind queued a]
