# Written by `make schemas` from deploy/kueue_crds.py.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.kueue.x-k8s.io
  labels: {app.kubernetes.io/name: roadstead}
spec:
  group: kueue.x-k8s.io
  scope: Namespaced
  names:
    kind: Workload
    plural: workloads
    shortNames: [kwl]
  versions:
  - name: v1beta2
    storage: true
    served: true
    schema: &id001
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              admission:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  clusterQueue: {type: string}
                  podSetAssignments:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name: {type: string, default: main}
                        flavors:
                          type: object
                          additionalProperties: {type: string}
                        count: {type: integer}
              conditions:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    lastTransitionTime: {type: string}
              reclaimablePods:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name: {type: string, default: main}
                    count: {type: integer}
              requeueState:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  count: {type: integer}
                  requeueAt: {type: string}
              preemptionGates:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name: {type: string}
                    position: {type: string, default: Closed}
              admissionChecks:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name: {type: string}
                    state: {type: string, default: Pending}
                    lastTransitionTime: {type: string}
                    requeueAfterSeconds: {type: integer}
                    podSetUpdates:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name: {type: string, default: main}
                          nodeSelector:
                            type: object
                            additionalProperties: {type: string}
                          tolerations:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                key: {type: string}
                                operator: {type: string}
                                value: {type: string}
                                effect: {type: string}
                                tolerationSeconds: {type: integer}
                          labels:
                            type: object
                            additionalProperties: {type: string}
                          annotations:
                            type: object
                            additionalProperties: {type: string}
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              podSets:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name: {type: string, default: main}
                    template: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    count: {type: integer, default: 1}
                    minCount: {type: integer}
                    topologyRequest:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        required: {type: string}
                        preferred: {type: string}
                        unconstrained: {type: boolean}
                        podIndexLabel: {type: string}
                        subGroupIndexLabel: {type: string}
                        subGroupCount: {type: integer}
                        podSetGroupName: {type: string}
                        podSetSliceRequiredTopology: {type: string}
                        podSetSliceSize: {type: integer}
                        podsetSliceRequiredTopologyConstraints:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              topology: {type: string}
                              size: {type: integer}
              queueName: {type: string}
              priority: {type: integer}
              priorityClassRef:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  kind: {type: string}
                  name: {type: string}
              priorityClassName: {type: string}
              priorityClassSource: {type: string}
              active: {type: boolean, default: true}
              maximumExecutionTimeSeconds: {type: integer}
              preemptionGates:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name: {type: string}
    subresources: &id002
      status: {}
    additionalPrinterColumns: &id003
    - {name: Queue, type: string, jsonPath: .spec.queueName}
    - {name: Reserved in, type: string, jsonPath: .status.admission.clusterQueue}
    - {name: Admitted, type: string, jsonPath: '.status.conditions[?(@.type==''Admitted'')].status'}
    - {name: Finished, type: string, jsonPath: '.status.conditions[?(@.type==''Finished'')].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  - name: v1beta1
    storage: false
    served: true
    schema: *id001
    subresources: *id002
    additionalPrinterColumns: *id003
