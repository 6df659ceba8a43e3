apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: tidy
    plugins:
      balance:
        enabled: [RemoveDuplicates]
      deschedule:
        enabled: [RemoveFailedPods]
