# For clusters without Koordinator. Where it is installed, keep its own definition, which this would replace.
#
#   kubectl create -f deploy/kubernetes/crds/podmigrationjobs.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podmigrationjobs.scheduling.koordinator.sh
  labels: {app.kubernetes.io/name: roadstead}
spec:
  group: scheduling.koordinator.sh
  scope: Cluster
  names:
    kind: PodMigrationJob
    plural: podmigrationjobs
    singular: podmigrationjob
    shortNames: [pmj]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Namespace, type: string, jsonPath: .spec.podRef.namespace}
        - {name: Pod, type: string, jsonPath: .spec.podRef.name}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: To, type: string, jsonPath: .status.nodeName}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: Asks Roadstead to move one running pod to another node.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [podRef]
              properties:
                podRef:
                  description: The pod to move.
                  type: object
                  required: [name]
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: "a job stays with its pod; create another"}
                  properties:
                    namespace: {type: string, maxLength: 63, default: default}
                    name: {type: string, minLength: 1, maxLength: 253}
                    uid:
                      description: If given, a later pod of the same name is left alone.
                      type: string
                      maxLength: 128
                    apiVersion: {type: string, enum: [v1]}
                    kind: {type: string, enum: [Pod]}
                mode:
                  description: >-
                    ReservationFirst, the default, evicts the pod only once room is held for its replacement.
                    EvictDirectly holds none.
                  type: string
                  enum: [ReservationFirst, EvictDirectly]
                ttl:
                  description: How long after its creation the job fails if it is not done, such as 90s or 1h30m.
                  type: string
                  maxLength: 32
                  pattern: '^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$'
                paused:
                  description: Holds the job back, unless it has evicted the pod already.
                  type: boolean
                # These two are kept whole. Dropped, a request for a dry run would become an eviction.
                deleteOptions:
                  description: A job with dryRun, gracePeriodSeconds or preconditions here fails.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                reservationOptions:
                  description: A job with reservationRef or template here fails.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                phase:
                  description: Set it to Aborted to call off a job that has not evicted the pod yet.
                  type: string
                  enum: [Pending, Running, Succeeded, Failed, Aborted]
                reason: {type: string, description: "The step that the job has reached, or why it ended."}
                status: {type: string, description: The same as reason.}
                message: {type: string}
                nodeName: {type: string, description: The node that the pod is moved to.}
