about: Limits hold at every level of a tree, and the head that borrows from the nearest level goes first.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      Cohort org:
        spec:
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 10}]}]
      Cohort lab:
        spec:
          parentName: org
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 0, borrowingLimit: 3}]}]
      ClusterQueue r:
        spec:
          namespaceSelector: {}
          cohortName: org
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 5}]}]
      LocalQueue r: {spec: {clusterQueue: r}}
      ClusterQueue p:
        spec:
          namespaceSelector: {}
          cohortName: lab
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]
      LocalQueue p: {spec: {clusterQueue: p}}
      ClusterQueue q:
        spec:
          namespaceSelector: {}
          cohortName: lab
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 2}]}]
      LocalQueue q: {spec: {clusterQueue: q}}
      Pod ten: {cpu: 10, labels: {kueue.x-k8s.io/queue-name: p}}
      Pod nine: {cpu: 9, labels: {kueue.x-k8s.io/queue-name: p}}
    then:
      decisions: [Inadmissible ten: {message: "*never more than 9)"}, Admit nine]
  - delete: [Pod ten, Pod nine]
    add:
      Pod twenty-two: {cpu: 22, labels: {kueue.x-k8s.io/queue-name: r}}
      Pod twenty-one: {cpu: 21, labels: {kueue.x-k8s.io/queue-name: r}}
    then:
      decisions: [Inadmissible twenty-two, Admit twenty-one]

  # Each time the older head has the higher borrow level: 1 against 0, 2 against 1, and 2 against 2.
  - delete: [Pod twenty-two, Pod twenty-one]
    add:
      Pod level-1: {cpu: 3, labels: {kueue.x-k8s.io/queue-name: q}}
      Pod four: {cpu: 4, labels: {kueue.x-k8s.io/queue-name: p}}
    then:
      decisions: [Admit four, Admit level-1]
  - delete: [Pod level-1, Pod four]
    add:
      Pod level-2: {cpu: 6, labels: {kueue.x-k8s.io/queue-name: r}}
      Pod six: {cpu: 6, labels: {kueue.x-k8s.io/queue-name: p}}
    then:
      decisions: [Admit six, Admit level-2]
  - delete: [Pod level-2, Pod six]
    add:
      Pod level-2: {cpu: 6, labels: {kueue.x-k8s.io/queue-name: r}}
      Pod nine: {cpu: 9, labels: {kueue.x-k8s.io/queue-name: p}}
    then:
      decisions: [Admit level-2, Admit nine]
