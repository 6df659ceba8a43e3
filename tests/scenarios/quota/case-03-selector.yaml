about: A workload in a namespace that is not selected parks, even under StrictFIFO, until the namespace matches.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {matchLabels: {team: red}}
          queueingStrategy: StrictFIFO
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 9}]}]
      Namespace plain: {}
      Namespace red: {labels: {team: red}}
      LocalQueue plain/q: {spec: {clusterQueue: q}}
      LocalQueue red/q: {spec: {clusterQueue: q}}
      Pod plain/x: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod red/y: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions:
        - Inadmissible plain/x: {message: "ClusterQueue 'q' does not select namespace 'plain'"}
        - Admit red/y
  - delete: Pod red/y
    expect:
      metrics:
        kueue_pending_workloads{status=inadmissible}: 1
  - update: {Namespace plain: {labels: {team: red}}}
    then:
      decisions: [Admit plain/x]
---
about: No selector selects no namespace.
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          queueingStrategy: StrictFIFO
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 9}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod x: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod y: {cpu: 2, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Inadmissible x: {message: "*has no namespaceSelector*"}, Inadmissible y]
      metrics:
        kueue_pending_workloads{status=inadmissible}: 2
