# Written by `make schemas` from deploy/kueue_crds.py.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceflavors.kueue.x-k8s.io
  labels: {app.kubernetes.io/name: roadstead}
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: ResourceFlavor
    plural: resourceflavors
    shortNames: [rf, flavor, flavors]
  versions:
  - name: v1beta2
    storage: true
    served: true
    schema: &id001
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              nodeLabels:
                type: object
                additionalProperties: {type: string}
              nodeTaints:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    key: {type: string}
                    effect: {type: string}
                    value: {type: string}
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
              topologyName: {type: string}
  - name: v1beta1
    storage: false
    served: true
    schema: *id001
