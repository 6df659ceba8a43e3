about: BestEffortFIFO lets small workloads pass one that does not fit.
ignore: [Bind]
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
      Pod running: {cpu: 6, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod a: {cpu: 5, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod b: {cpu: 3, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod c: {cpu: 1, priority: 5, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions:
        - Admit c: {queue: q, pods: [c], flavors: {main: {cpu: std}}}
        - Inadmissible a:
            short: quota
            message: "quota is short: cpu in flavor 'std' is short by 2 (5 wanted, 3 free)"
        - Admit b
      metrics:
        kueue_pending_workloads{status=active}: 0
        kueue_pending_workloads{status=inadmissible}: 1
---
about: StrictFIFO blocks everything behind a head that does not fit, until that head is admitted.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          queueingStrategy: StrictFIFO
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 10}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod running: {cpu: 6, node: n, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod a: {cpu: 5, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod b: {cpu: 3, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod c: {cpu: 1, priority: 5, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions: [Admit c, Inadmissible a]
      metrics:
        kueue_pending_workloads{status=active}: 2
        kueue_pending_workloads{status=inadmissible}: 0
  - delete: Pod running
    then:
      decisions: [Admit a, Admit b]
