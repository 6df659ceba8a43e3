# Written by `make schemas` from deploy/kueue_crds.py.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterqueues.kueue.x-k8s.io
  labels: {app.kubernetes.io/name: roadstead}
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: ClusterQueue
    plural: clusterqueues
    shortNames: [cq]
  versions:
  - name: v1beta2
    storage: true
    served: true
    schema: &id001
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              resourceGroups:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    coveredResources:
                      type: array
                      items: {type: string}
                    flavors:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name: {type: string}
                          resources:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                name: {type: string}
                                nominalQuota: {x-kubernetes-preserve-unknown-fields: true}
                                borrowingLimit: {x-kubernetes-preserve-unknown-fields: true}
                                lendingLimit: {x-kubernetes-preserve-unknown-fields: true}
              cohortName: {type: string}
              cohort: {type: string}
              queueingStrategy: {type: string, default: BestEffortFIFO}
              namespaceSelector:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  matchLabels:
                    type: object
                    additionalProperties: {type: string}
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        key: {type: string}
                        operator: {type: string}
                        values:
                          type: array
                          items: {type: string}
              flavorFungibility:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  whenCanBorrow: {type: string, default: MayStopSearch}
                  whenCanPreempt: {type: string, default: TryNextFlavor}
                  preference: {type: string}
              preemption:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  withinClusterQueue: {type: string, default: Never}
                  reclaimWithinCohort: {type: string, default: Never}
                  borrowWithinCohort:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      policy: {type: string, default: Never}
                      maxPriorityThreshold: {type: integer}
              stopPolicy: {type: string, default: None}
              fairSharing:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  weight: {x-kubernetes-preserve-unknown-fields: true, default: 1}
              admissionChecks:
                type: array
                items: {type: string}
              admissionChecksStrategy:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  admissionChecks:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name: {type: string}
                        onFlavors:
                          type: array
                          items: {type: string}
              admissionScope:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  admissionMode: {type: string}
              concurrentAdmissionPolicy: {type: object, x-kubernetes-preserve-unknown-fields: true}
    subresources: &id002
      status: {}
    additionalPrinterColumns: &id003
    - {name: Cohort, type: string, jsonPath: .spec.cohortName}
    - {name: Strategy, type: string, jsonPath: .spec.queueingStrategy, priority: 1}
    - {name: Pending Workloads, type: integer, jsonPath: .status.pendingWorkloads}
    - {name: Admitted Workloads, type: integer, jsonPath: .status.admittedWorkloads, priority: 1}
  - name: v1beta1
    storage: false
    served: true
    schema: *id001
    subresources: *id002
    additionalPrinterColumns: *id003
