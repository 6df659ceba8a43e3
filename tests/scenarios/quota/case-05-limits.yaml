about: A lending limit keeps part of a queue's quota for itself.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue oak:
        spec:
          namespaceSelector: {}
          cohortName: wood
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 12, lendingLimit: 5}]}]
      LocalQueue oak: {spec: {clusterQueue: oak}}
      ClusterQueue elm:
        spec:
          namespaceSelector: {}
          cohort: wood
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4, borrowingLimit: 7}]}]
      LocalQueue elm: {spec: {clusterQueue: elm}}
      Pod ten: {cpu: 10, labels: {kueue.x-k8s.io/queue-name: elm}}
      Pod nine: {cpu: 9, labels: {kueue.x-k8s.io/queue-name: elm}}
    then:
      decisions: [Inadmissible ten: {message: "*never more than 9)"}, Admit nine]
  - add:
      Pod eight: {cpu: 8, labels: {kueue.x-k8s.io/queue-name: oak}}
      Pod seven: {cpu: 7, labels: {kueue.x-k8s.io/queue-name: oak}}
    then:
      decisions: [Inadmissible eight, Admit seven]
---
about: Without it, the borrowing limit is what binds.
ignore: [Bind]
steps:
  - add:
      Node n: {cpu: 100}
      ResourceFlavor std: {}
      ClusterQueue oak:
        spec:
          namespaceSelector: {}
          cohortName: wood
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 12}]}]
      LocalQueue oak: {spec: {clusterQueue: oak}}
      ClusterQueue elm:
        spec:
          namespaceSelector: {}
          cohortName: wood
          resourceGroups:
            - coveredResources: [cpu]
              flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4, borrowingLimit: 7}]}]
      LocalQueue elm: {spec: {clusterQueue: elm}}
      Pod twelve: {cpu: 12, labels: {kueue.x-k8s.io/queue-name: elm}}
      Pod eleven: {cpu: 11, labels: {kueue.x-k8s.io/queue-name: elm}}
    then:
      decisions: [Inadmissible twelve, Admit eleven]
