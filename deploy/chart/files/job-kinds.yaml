# Written by `make schemas` from settings/job_kinds.py.
- group: batch
  kind: Job
  plural: jobs
  suspend: spec.suspend
  podDefaults: {}
  podSets:
  - {each: '', template: spec.template}
- group: jobset.x-k8s.io
  kind: JobSet
  plural: jobsets
  suspend: spec.suspend
  podDefaults: {}
  podSets:
  - {each: spec.replicatedJobs, template: template.spec.template}
- group: leaderworkerset.x-k8s.io
  kind: LeaderWorkerSet
  plural: leaderworkersets
  suspend: ''
  podDefaults: {}
  podSets:
  - {each: '', template: spec.leaderWorkerTemplate.leaderTemplate}
  - {each: '', template: spec.leaderWorkerTemplate.workerTemplate}
  - {each: '', template: spec.leaderWorkerTemplate.workerTemplate}
- group: ray.io
  kind: RayJob
  plural: rayjobs
  suspend: spec.suspend
  podDefaults: {}
  podSets:
  - {each: '', template: spec.rayClusterSpec.headGroupSpec.template}
  - {each: spec.rayClusterSpec.workerGroupSpecs, template: template}
  - {each: '', template: spec.submitterPodTemplate}
- group: ray.io
  kind: RayCluster
  plural: rayclusters
  suspend: spec.suspend
  podDefaults: {}
  podSets:
  - {each: '', template: spec.headGroupSpec.template}
  - {each: spec.workerGroupSpecs, template: template}
  - {each: spec.workerGroupSpecs, template: template}
- group: kubeflow.org
  kind: PyTorchJob
  plural: pytorchjobs
  suspend: spec.runPolicy.suspend
  podDefaults: {}
  podSets:
  - {each: spec.pytorchReplicaSpecs, template: template}
- group: kubeflow.org
  kind: TFJob
  plural: tfjobs
  suspend: spec.runPolicy.suspend
  podDefaults: {}
  podSets:
  - {each: spec.tfReplicaSpecs, template: template}
- group: kubeflow.org
  kind: JAXJob
  plural: jaxjobs
  suspend: spec.runPolicy.suspend
  podDefaults: {}
  podSets:
  - {each: spec.jaxReplicaSpecs, template: template}
- group: kubeflow.org
  kind: MPIJob
  plural: mpijobs
  suspend: spec.runPolicy.suspend
  podDefaults: {}
  podSets:
  - {each: spec.mpiReplicaSpecs, template: template}
- group: trainer.kubeflow.org
  kind: TrainJob
  plural: trainjobs
  suspend: spec.suspend
  podDefaults: {}
  podSets:
  - {each: '', template: ''}
- group: sparkoperator.k8s.io
  kind: SparkApplication
  plural: sparkapplications
  suspend: spec.suspend
  podDefaults: {schedulerName: spec.batchScheduler}
  podSets:
  - {each: '', template: spec.driver.template}
  - {each: '', template: spec.executor.template}
- group: batch.volcano.sh
  kind: Job
  plural: jobs
  suspend: ''
  podDefaults: {schedulerName: spec.schedulerName, priorityClassName: spec.priorityClassName}
  podSets:
  - {each: spec.tasks, template: template}
