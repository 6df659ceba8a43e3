# Written by `make schemas` from deploy/kueue_crds.py.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadpriorityclasses.kueue.x-k8s.io
  labels: {app.kubernetes.io/name: roadstead}
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: WorkloadPriorityClass
    plural: workloadpriorityclasses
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
          value: {type: integer}
    additionalPrinterColumns: &id002
    - {name: Value, type: integer, jsonPath: .value}
  - name: v1beta1
    storage: false
    served: true
    schema: *id001
    additionalPrinterColumns: *id002
