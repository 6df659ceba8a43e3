about: A group that spans queued Jobs is warned of once, even if the second Job never makes a pod.
steps:
  - add:
      Node n: {cpu: 8}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Job leader:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          suspend: true
          template:
            metadata: {labels: {scheduling.x-k8s.io/pod-group: g}}
            spec: {containers: [{resources: {requests: {cpu: 2}}}]}
      Job apart:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          suspend: true
          template:
            metadata: {labels: {scheduling.x-k8s.io/pod-group: h}}
            spec: {containers: [{resources: {requests: {cpu: 2}}}]}
    then: {warnings: []}
  - add:
      Job workers:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          suspend: true
          template:
            metadata: {labels: {scheduling.x-k8s.io/pod-group: g}}
            spec: {containers: [{resources: {requests: {cpu: 2}}}]}
    then:
      warnings: ["pod group 'default/g' spans the Jobs 'default/leader' and 'default/workers'*pod templates*docs/gangs.md*"]
  - run: 5m
    update: {Job workers: {spec: {parallelism: 2}}}
    then: {warnings: []}
---
about: A Job that has gone shares its group with no other.
steps:
  - add:
      Node n: {cpu: 8}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Job first:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          suspend: true
          template:
            metadata: {labels: {scheduling.x-k8s.io/pod-group: g}}
            spec: {containers: [{resources: {requests: {cpu: 2}}}]}
    then: {warnings: []}
  - delete: Job first
    add:
      Job second:
        labels: {kueue.x-k8s.io/queue-name: q}
        spec:
          suspend: true
          template:
            metadata: {labels: {scheduling.x-k8s.io/pod-group: g}}
            spec: {containers: [{resources: {requests: {cpu: 2}}}]}
    then: {warnings: []}
