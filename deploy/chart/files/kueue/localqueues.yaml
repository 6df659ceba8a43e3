# Written by `make schemas` from deploy/kueue_crds.py.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localqueues.kueue.x-k8s.io
  labels: {app.kubernetes.io/name: roadstead}
spec:
  group: kueue.x-k8s.io
  scope: Namespaced
  names:
    kind: LocalQueue
    plural: localqueues
    shortNames: [lq, queue, queues]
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
              clusterQueue: {type: string}
              stopPolicy: {type: string, default: None}
              fairSharing:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  weight: {x-kubernetes-preserve-unknown-fields: true, default: 1}
    subresources: &id002
      status: {}
    additionalPrinterColumns: &id003
    - {name: ClusterQueue, type: string, jsonPath: .spec.clusterQueue}
    - {name: Pending Workloads, type: integer, jsonPath: .status.pendingWorkloads}
    - {name: Admitted Workloads, type: integer, jsonPath: .status.admittedWorkloads}
  - name: v1beta1
    storage: false
    served: true
    schema: *id001
    subresources: *id002
    additionalPrinterColumns: *id003
