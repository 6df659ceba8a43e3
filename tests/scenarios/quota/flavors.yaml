about: A flavor brings its labels and tolerations, and one with quota but no nodes is passed over.
ignore: [Unschedulable]
steps:
  - add:
      Node reserved: {cpu: 1, labels: {kind: reserved}}
      Node spot: {cpu: 2, labels: {kind: spot}, taints: [spot]}
      Node other: {cpu: 100}
      ResourceFlavor reserved: {spec: {nodeLabels: {kind: reserved}}}
      ResourceFlavor spot: {spec: {nodeLabels: {kind: spot}, tolerations: [{key: spot, operator: Exists}]}}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [cpu]
              flavors:
                - {name: reserved, resources: [{name: cpu, nominalQuota: 10}]}
                - {name: spot, resources: [{name: cpu, nominalQuota: 10}]}
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod p-{1..2}: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod picky: {cpu: 1, nodeSelector: {kind: reserved}, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions:
        - Admit p-1
        - Bind p-1 reserved
        - Admit p-2: {flavors: {main: {cpu: spot}}}
        - Bind p-2 spot
        - Inadmissible picky: {short: nodes}
  - add: {Node more: {cpu: 1, labels: {kind: reserved}}}
    then:
      decisions: [Admit picky, Bind picky more]
---
about: A share of a GPU counts as that much, and a resource with no quota blocks admission.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 8, gpus: 4}
      ResourceFlavor std: {}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [nvidia.com/gpu]
              flavors: [{name: std, resources: [{name: nvidia.com/gpu, nominalQuota: 1}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod share-{1..3}: {annotations: {gpu-fraction: "0.4"}, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod cpu: {cpu: 1, labels: {kueue.x-k8s.io/queue-name: q}}
    then:
      decisions:
        - Admit share-{1..2}
        - Inadmissible share-3: {message: "*nvidia.com/gpu in flavor 'std' is short by 200m*"}
        - Inadmissible cpu: {message: "*ClusterQueue 'q' has no quota for 'cpu'"}
