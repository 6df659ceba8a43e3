# Written by `make schemas` from deploy/kueue_crds.py.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cohorts.kueue.x-k8s.io
  labels: {app.kubernetes.io/name: roadstead}
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: Cohort
    plural: cohorts
    shortNames: []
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
              parentName: {type: string}
              parent: {type: string}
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
              fairSharing:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  weight: {x-kubernetes-preserve-unknown-fields: true, default: 1}
    subresources: &id002
      status: {}
  - name: v1beta1
    storage: false
    served: true
    schema: *id001
    subresources: *id002
