# Given to kube-scheduler when recording and, unchanged, to Roadstead when checking.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
percentageOfNodesToScore: 100
profiles:
  - schedulerName: default-scheduler
  - schedulerName: most-allocated
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: MostAllocated
            resources: [{name: cpu, weight: 3}, {name: memory, weight: 1}, {name: nvidia.com/gpu, weight: 5}]
      - name: InterPodAffinity
        args: {hardPodAffinityWeight: 40}
  - schedulerName: capacity-ratio
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: RequestedToCapacityRatio
            resources: [{name: cpu, weight: 2}, {name: memory, weight: 1}, {name: ephemeral-storage, weight: 1}]
            requestedToCapacityRatio:
              shape: [{utilization: 5, score: 0}, {utilization: 40, score: 10}, {utilization: 90, score: 3}]
      - name: InterPodAffinity
        args: {hardPodAffinityWeight: 0, ignorePreferredTermsOfExistingPods: true}
  - schedulerName: listed-spread
    pluginConfig:
      - name: PodTopologySpread
        args:
          defaultingType: List
          defaultConstraints:
            - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}
            - {topologyKey: example.com/rack, maxSkew: 2, whenUnsatisfiable: ScheduleAnyway}
            - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
