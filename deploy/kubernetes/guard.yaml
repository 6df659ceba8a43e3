# Written by `make schemas` from deploy/chart/templates/guard.yaml.
# RBAC cannot limit `patch` to one field. This keeps the bridge from changing what a pod or a job runs,
# or any quota. Written by deploy/write_guard.py.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: roadstead-bridge}
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: ['']
      apiVersions: &id001 ['*']
      resources: [pods]
      operations: &id002 [UPDATE]
    - apiGroups: [batch]
      apiVersions: ['*']
      resources: [jobs]
      operations: [UPDATE]
    - apiGroups: [jobset.x-k8s.io]
      apiVersions: ['*']
      resources: [jobsets]
      operations: [UPDATE]
    - apiGroups: [ray.io]
      apiVersions: ['*']
      resources: [rayjobs]
      operations: [UPDATE]
    - apiGroups: [ray.io]
      apiVersions: ['*']
      resources: [rayclusters]
      operations: [UPDATE]
    - apiGroups: [kubeflow.org]
      apiVersions: ['*']
      resources: [pytorchjobs]
      operations: [UPDATE]
    - apiGroups: [kubeflow.org]
      apiVersions: ['*']
      resources: [tfjobs]
      operations: [UPDATE]
    - apiGroups: [kubeflow.org]
      apiVersions: ['*']
      resources: [jaxjobs]
      operations: [UPDATE]
    - apiGroups: [kubeflow.org]
      apiVersions: ['*']
      resources: [mpijobs]
      operations: [UPDATE]
    - apiGroups: [trainer.kubeflow.org]
      apiVersions: ['*']
      resources: [trainjobs]
      operations: [UPDATE]
    - apiGroups: [sparkoperator.k8s.io]
      apiVersions: ['*']
      resources: [sparkapplications]
      operations: [UPDATE]
    - apiGroups: [kueue.x-k8s.io]
      apiVersions: *id001
      resources: [clusterqueues, resourceflavors, topologies]
      operations: *id002
    - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io, scheduling.sigs.k8s.io]
      apiVersions: *id001
      resources: [podgroups]
      operations: *id002
  matchConditions:
  - {name: by-the-bridge, expression: 'request.userInfo.username.matches(''^system:serviceaccount:[^:]+:roadstead-bridge$'')'}
  variables:
  - {name: new, expression: dyn(object).spec}
  - {name: old, expression: dyn(oldObject).spec}
  validations:
  - {message: the bridge may change only when and where a Pod runs, expression: 'request.kind.kind != ''Pod'' ||
      [variables.new, variables.old].all(a0, a0.all(b0, b0 in [''schedulingGates'', ''tolerations''] || b0 in variables.new
      && b0 in variables.old && (variables.new[b0] == variables.old[b0])))'}
  - {message: the bridge may change only when and where a Job runs, expression: 'request.kind.kind != ''Job'' ||
      [variables.new, variables.old].all(a0, a0.all(b0, b0 in [''suspend'', ''parallelism'', ''completions''] ||
      b0 in variables.new && b0 in variables.old && (b0 in [''template''] || variables.new[b0] == variables.old[b0])))
      && (!(''template'' in variables.new) || [variables.new.template, variables.old.template].all(a1, a1.all(b1,
      b1 in [''metadata''] || b1 in variables.new.template && b1 in variables.old.template && (b1 in [''spec'']
      || variables.new.template[b1] == variables.old.template[b1]))) && (!(''spec'' in variables.new.template) ||
      [variables.new.template.spec, variables.old.template.spec].all(a2, a2.all(b2, b2 in [''nodeSelector'', ''tolerations'']
      || b2 in variables.new.template.spec && b2 in variables.old.template.spec && (variables.new.template.spec[b2]
      == variables.old.template.spec[b2])))))'}
  - {message: the bridge may change only when and where a JobSet runs, expression: 'request.kind.kind != ''JobSet''
      || [variables.new, variables.old].all(a0, a0.all(b0, b0 in [''suspend''] || b0 in variables.new && b0 in variables.old
      && (b0 in [''replicatedJobs''] || variables.new[b0] == variables.old[b0]))) && (!(''replicatedJobs'' in variables.new)
      || size(variables.new.replicatedJobs) == size(variables.old.replicatedJobs) && variables.new.replicatedJobs.all(a1,
      variables.old.replicatedJobs.exists(b1, [a1, b1].all(a2, a2.all(b2, b2 in a1 && b2 in b1 && (b2 in [''template'']
      || a1[b2] == b1[b2]))) && (!(''template'' in a1) || [a1.template, b1.template].all(a3, a3.all(b3, b3 in a1.template
      && b3 in b1.template && (b3 in [''spec''] || a1.template[b3] == b1.template[b3]))) && (!(''spec'' in a1.template)
      || [a1.template.spec, b1.template.spec].all(a4, a4.all(b4, b4 in a1.template.spec && b4 in b1.template.spec
      && (b4 in [''template''] || a1.template.spec[b4] == b1.template.spec[b4]))) && (!(''template'' in a1.template.spec)
      || [a1.template.spec.template, b1.template.spec.template].all(a5, a5.all(b5, b5 in [''metadata''] || b5 in
      a1.template.spec.template && b5 in b1.template.spec.template && (b5 in [''spec''] || a1.template.spec.template[b5]
      == b1.template.spec.template[b5]))) && (!(''spec'' in a1.template.spec.template) || [a1.template.spec.template.spec,
      b1.template.spec.template.spec].all(a6, a6.all(b6, b6 in [''nodeSelector'', ''tolerations''] || b6 in a1.template.spec.template.spec
      && b6 in b1.template.spec.template.spec && (a1.template.spec.template.spec[b6] == b1.template.spec.template.spec[b6]))))))))))'}
  - {message: the bridge may change only when and where a RayJob runs, expression: 'request.kind.kind != ''RayJob''
      || [variables.new, variables.old].all(a0, a0.all(b0, b0 in [''suspend''] || b0 in variables.new && b0 in variables.old
      && (b0 in [''rayClusterSpec'', ''submitterPodTemplate''] || variables.new[b0] == variables.old[b0]))) && (!(''rayClusterSpec''
      in variables.new) || [variables.new.rayClusterSpec, variables.old.rayClusterSpec].all(a1, a1.all(b1, b1 in
      variables.new.rayClusterSpec && b1 in variables.old.rayClusterSpec && (b1 in [''headGroupSpec'', ''workerGroupSpecs'']
      || variables.new.rayClusterSpec[b1] == variables.old.rayClusterSpec[b1]))) && (!(''headGroupSpec'' in variables.new.rayClusterSpec)
      || [variables.new.rayClusterSpec.headGroupSpec, variables.old.rayClusterSpec.headGroupSpec].all(a2, a2.all(b2,
      b2 in variables.new.rayClusterSpec.headGroupSpec && b2 in variables.old.rayClusterSpec.headGroupSpec && (b2
      in [''template''] || variables.new.rayClusterSpec.headGroupSpec[b2] == variables.old.rayClusterSpec.headGroupSpec[b2])))
      && (!(''template'' in variables.new.rayClusterSpec.headGroupSpec) || [variables.new.rayClusterSpec.headGroupSpec.template,
      variables.old.rayClusterSpec.headGroupSpec.template].all(a3, a3.all(b3, b3 in [''metadata''] || b3 in variables.new.rayClusterSpec.headGroupSpec.template
      && b3 in variables.old.rayClusterSpec.headGroupSpec.template && (b3 in [''spec''] || variables.new.rayClusterSpec.headGroupSpec.template[b3]
      == variables.old.rayClusterSpec.headGroupSpec.template[b3]))) && (!(''spec'' in variables.new.rayClusterSpec.headGroupSpec.template)
      || [variables.new.rayClusterSpec.headGroupSpec.template.spec, variables.old.rayClusterSpec.headGroupSpec.template.spec].all(a4,
      a4.all(b4, b4 in [''nodeSelector'', ''tolerations''] || b4 in variables.new.rayClusterSpec.headGroupSpec.template.spec
      && b4 in variables.old.rayClusterSpec.headGroupSpec.template.spec && (variables.new.rayClusterSpec.headGroupSpec.template.spec[b4]
      == variables.old.rayClusterSpec.headGroupSpec.template.spec[b4])))))) && (!(''workerGroupSpecs'' in variables.new.rayClusterSpec)
      || size(variables.new.rayClusterSpec.workerGroupSpecs) == size(variables.old.rayClusterSpec.workerGroupSpecs)
      && variables.new.rayClusterSpec.workerGroupSpecs.all(a2, variables.old.rayClusterSpec.workerGroupSpecs.exists(b2,
      [a2, b2].all(a3, a3.all(b3, b3 in a2 && b3 in b2 && (b3 in [''template''] || a2[b3] == b2[b3]))) && (!(''template''
      in a2) || [a2.template, b2.template].all(a4, a4.all(b4, b4 in [''metadata''] || b4 in a2.template && b4 in
      b2.template && (b4 in [''spec''] || a2.template[b4] == b2.template[b4]))) && (!(''spec'' in a2.template) ||
      [a2.template.spec, b2.template.spec].all(a5, a5.all(b5, b5 in [''nodeSelector'', ''tolerations''] || b5 in
      a2.template.spec && b5 in b2.template.spec && (a2.template.spec[b5] == b2.template.spec[b5]))))))))) && (!(''submitterPodTemplate''
      in variables.new) || [variables.new.submitterPodTemplate, variables.old.submitterPodTemplate].all(a1, a1.all(b1,
      b1 in [''metadata''] || b1 in variables.new.submitterPodTemplate && b1 in variables.old.submitterPodTemplate
      && (b1 in [''spec''] || variables.new.submitterPodTemplate[b1] == variables.old.submitterPodTemplate[b1])))
      && (!(''spec'' in variables.new.submitterPodTemplate) || [variables.new.submitterPodTemplate.spec, variables.old.submitterPodTemplate.spec].all(a2,
      a2.all(b2, b2 in [''nodeSelector'', ''tolerations''] || b2 in variables.new.submitterPodTemplate.spec && b2
      in variables.old.submitterPodTemplate.spec && (variables.new.submitterPodTemplate.spec[b2] == variables.old.submitterPodTemplate.spec[b2])))))'}
  - {message: the bridge may change only when and where a RayCluster runs, expression: 'request.kind.kind != ''RayCluster''
      || [variables.new, variables.old].all(a0, a0.all(b0, b0 in [''suspend''] || b0 in variables.new && b0 in variables.old
      && (b0 in [''headGroupSpec'', ''workerGroupSpecs''] || variables.new[b0] == variables.old[b0]))) && (!(''headGroupSpec''
      in variables.new) || [variables.new.headGroupSpec, variables.old.headGroupSpec].all(a1, a1.all(b1, b1 in variables.new.headGroupSpec
      && b1 in variables.old.headGroupSpec && (b1 in [''template''] || variables.new.headGroupSpec[b1] == variables.old.headGroupSpec[b1])))
      && (!(''template'' in variables.new.headGroupSpec) || [variables.new.headGroupSpec.template, variables.old.headGroupSpec.template].all(a2,
      a2.all(b2, b2 in [''metadata''] || b2 in variables.new.headGroupSpec.template && b2 in variables.old.headGroupSpec.template
      && (b2 in [''spec''] || variables.new.headGroupSpec.template[b2] == variables.old.headGroupSpec.template[b2])))
      && (!(''spec'' in variables.new.headGroupSpec.template) || [variables.new.headGroupSpec.template.spec, variables.old.headGroupSpec.template.spec].all(a3,
      a3.all(b3, b3 in [''nodeSelector'', ''tolerations''] || b3 in variables.new.headGroupSpec.template.spec &&
      b3 in variables.old.headGroupSpec.template.spec && (variables.new.headGroupSpec.template.spec[b3] == variables.old.headGroupSpec.template.spec[b3]))))))
      && (!(''workerGroupSpecs'' in variables.new) || size(variables.new.workerGroupSpecs) == size(variables.old.workerGroupSpecs)
      && variables.new.workerGroupSpecs.all(a1, variables.old.workerGroupSpecs.exists(b1, [a1, b1].all(a2, a2.all(b2,
      b2 in a1 && b2 in b1 && (b2 in [''template''] || a1[b2] == b1[b2]))) && (!(''template'' in a1) || [a1.template,
      b1.template].all(a3, a3.all(b3, b3 in [''metadata''] || b3 in a1.template && b3 in b1.template && (b3 in [''spec'']
      || a1.template[b3] == b1.template[b3]))) && (!(''spec'' in a1.template) || [a1.template.spec, b1.template.spec].all(a4,
      a4.all(b4, b4 in [''nodeSelector'', ''tolerations''] || b4 in a1.template.spec && b4 in b1.template.spec &&
      (a1.template.spec[b4] == b1.template.spec[b4]))))))))'}
  - {message: the bridge may change only when and where a PyTorchJob runs, expression: 'request.kind.kind != ''PyTorchJob''
      || [variables.new, variables.old].all(a0, a0.all(b0, b0 in variables.new && b0 in variables.old && (b0 in
      [''runPolicy'', ''pytorchReplicaSpecs''] || variables.new[b0] == variables.old[b0]))) && (!(''runPolicy''
      in variables.new) || [variables.new.runPolicy, variables.old.runPolicy].all(a1, a1.all(b1, b1 in [''suspend'']
      || b1 in variables.new.runPolicy && b1 in variables.old.runPolicy && (variables.new.runPolicy[b1] == variables.old.runPolicy[b1]))))
      && (!(''pytorchReplicaSpecs'' in variables.new) || size(variables.new.pytorchReplicaSpecs) == size(variables.old.pytorchReplicaSpecs)
      && variables.new.pytorchReplicaSpecs.all(a1, a1 in variables.old.pytorchReplicaSpecs && [variables.new.pytorchReplicaSpecs[a1],
      variables.old.pytorchReplicaSpecs[a1]].all(a2, a2.all(b2, b2 in variables.new.pytorchReplicaSpecs[a1] && b2
      in variables.old.pytorchReplicaSpecs[a1] && (b2 in [''template''] || variables.new.pytorchReplicaSpecs[a1][b2]
      == variables.old.pytorchReplicaSpecs[a1][b2]))) && (!(''template'' in variables.new.pytorchReplicaSpecs[a1])
      || [variables.new.pytorchReplicaSpecs[a1].template, variables.old.pytorchReplicaSpecs[a1].template].all(a3,
      a3.all(b3, b3 in [''metadata''] || b3 in variables.new.pytorchReplicaSpecs[a1].template && b3 in variables.old.pytorchReplicaSpecs[a1].template
      && (b3 in [''spec''] || variables.new.pytorchReplicaSpecs[a1].template[b3] == variables.old.pytorchReplicaSpecs[a1].template[b3])))
      && (!(''spec'' in variables.new.pytorchReplicaSpecs[a1].template) || [variables.new.pytorchReplicaSpecs[a1].template.spec,
      variables.old.pytorchReplicaSpecs[a1].template.spec].all(a4, a4.all(b4, b4 in [''nodeSelector'', ''tolerations'']
      || b4 in variables.new.pytorchReplicaSpecs[a1].template.spec && b4 in variables.old.pytorchReplicaSpecs[a1].template.spec
      && (variables.new.pytorchReplicaSpecs[a1].template.spec[b4] == variables.old.pytorchReplicaSpecs[a1].template.spec[b4])))))))'}
  - {message: the bridge may change only when and where a TFJob runs, expression: 'request.kind.kind != ''TFJob''
      || [variables.new, variables.old].all(a0, a0.all(b0, b0 in variables.new && b0 in variables.old && (b0 in
      [''runPolicy'', ''tfReplicaSpecs''] || variables.new[b0] == variables.old[b0]))) && (!(''runPolicy'' in variables.new)
      || [variables.new.runPolicy, variables.old.runPolicy].all(a1, a1.all(b1, b1 in [''suspend''] || b1 in variables.new.runPolicy
      && b1 in variables.old.runPolicy && (variables.new.runPolicy[b1] == variables.old.runPolicy[b1])))) && (!(''tfReplicaSpecs''
      in variables.new) || size(variables.new.tfReplicaSpecs) == size(variables.old.tfReplicaSpecs) && variables.new.tfReplicaSpecs.all(a1,
      a1 in variables.old.tfReplicaSpecs && [variables.new.tfReplicaSpecs[a1], variables.old.tfReplicaSpecs[a1]].all(a2,
      a2.all(b2, b2 in variables.new.tfReplicaSpecs[a1] && b2 in variables.old.tfReplicaSpecs[a1] && (b2 in [''template'']
      || variables.new.tfReplicaSpecs[a1][b2] == variables.old.tfReplicaSpecs[a1][b2]))) && (!(''template'' in variables.new.tfReplicaSpecs[a1])
      || [variables.new.tfReplicaSpecs[a1].template, variables.old.tfReplicaSpecs[a1].template].all(a3, a3.all(b3,
      b3 in [''metadata''] || b3 in variables.new.tfReplicaSpecs[a1].template && b3 in variables.old.tfReplicaSpecs[a1].template
      && (b3 in [''spec''] || variables.new.tfReplicaSpecs[a1].template[b3] == variables.old.tfReplicaSpecs[a1].template[b3])))
      && (!(''spec'' in variables.new.tfReplicaSpecs[a1].template) || [variables.new.tfReplicaSpecs[a1].template.spec,
      variables.old.tfReplicaSpecs[a1].template.spec].all(a4, a4.all(b4, b4 in [''nodeSelector'', ''tolerations'']
      || b4 in variables.new.tfReplicaSpecs[a1].template.spec && b4 in variables.old.tfReplicaSpecs[a1].template.spec
      && (variables.new.tfReplicaSpecs[a1].template.spec[b4] == variables.old.tfReplicaSpecs[a1].template.spec[b4])))))))'}
  - {message: the bridge may change only when and where a JAXJob runs, expression: 'request.kind.kind != ''JAXJob''
      || [variables.new, variables.old].all(a0, a0.all(b0, b0 in variables.new && b0 in variables.old && (b0 in
      [''runPolicy'', ''jaxReplicaSpecs''] || variables.new[b0] == variables.old[b0]))) && (!(''runPolicy'' in variables.new)
      || [variables.new.runPolicy, variables.old.runPolicy].all(a1, a1.all(b1, b1 in [''suspend''] || b1 in variables.new.runPolicy
      && b1 in variables.old.runPolicy && (variables.new.runPolicy[b1] == variables.old.runPolicy[b1])))) && (!(''jaxReplicaSpecs''
      in variables.new) || size(variables.new.jaxReplicaSpecs) == size(variables.old.jaxReplicaSpecs) && variables.new.jaxReplicaSpecs.all(a1,
      a1 in variables.old.jaxReplicaSpecs && [variables.new.jaxReplicaSpecs[a1], variables.old.jaxReplicaSpecs[a1]].all(a2,
      a2.all(b2, b2 in variables.new.jaxReplicaSpecs[a1] && b2 in variables.old.jaxReplicaSpecs[a1] && (b2 in [''template'']
      || variables.new.jaxReplicaSpecs[a1][b2] == variables.old.jaxReplicaSpecs[a1][b2]))) && (!(''template'' in
      variables.new.jaxReplicaSpecs[a1]) || [variables.new.jaxReplicaSpecs[a1].template, variables.old.jaxReplicaSpecs[a1].template].all(a3,
      a3.all(b3, b3 in [''metadata''] || b3 in variables.new.jaxReplicaSpecs[a1].template && b3 in variables.old.jaxReplicaSpecs[a1].template
      && (b3 in [''spec''] || variables.new.jaxReplicaSpecs[a1].template[b3] == variables.old.jaxReplicaSpecs[a1].template[b3])))
      && (!(''spec'' in variables.new.jaxReplicaSpecs[a1].template) || [variables.new.jaxReplicaSpecs[a1].template.spec,
      variables.old.jaxReplicaSpecs[a1].template.spec].all(a4, a4.all(b4, b4 in [''nodeSelector'', ''tolerations'']
      || b4 in variables.new.jaxReplicaSpecs[a1].template.spec && b4 in variables.old.jaxReplicaSpecs[a1].template.spec
      && (variables.new.jaxReplicaSpecs[a1].template.spec[b4] == variables.old.jaxReplicaSpecs[a1].template.spec[b4])))))))'}
  - {message: the bridge may change only when and where a MPIJob runs, expression: 'request.kind.kind != ''MPIJob''
      || [variables.new, variables.old].all(a0, a0.all(b0, b0 in variables.new && b0 in variables.old && (b0 in
      [''runPolicy'', ''mpiReplicaSpecs''] || variables.new[b0] == variables.old[b0]))) && (!(''runPolicy'' in variables.new)
      || [variables.new.runPolicy, variables.old.runPolicy].all(a1, a1.all(b1, b1 in [''suspend''] || b1 in variables.new.runPolicy
      && b1 in variables.old.runPolicy && (variables.new.runPolicy[b1] == variables.old.runPolicy[b1])))) && (!(''mpiReplicaSpecs''
      in variables.new) || size(variables.new.mpiReplicaSpecs) == size(variables.old.mpiReplicaSpecs) && variables.new.mpiReplicaSpecs.all(a1,
      a1 in variables.old.mpiReplicaSpecs && [variables.new.mpiReplicaSpecs[a1], variables.old.mpiReplicaSpecs[a1]].all(a2,
      a2.all(b2, b2 in variables.new.mpiReplicaSpecs[a1] && b2 in variables.old.mpiReplicaSpecs[a1] && (b2 in [''template'']
      || variables.new.mpiReplicaSpecs[a1][b2] == variables.old.mpiReplicaSpecs[a1][b2]))) && (!(''template'' in
      variables.new.mpiReplicaSpecs[a1]) || [variables.new.mpiReplicaSpecs[a1].template, variables.old.mpiReplicaSpecs[a1].template].all(a3,
      a3.all(b3, b3 in [''metadata''] || b3 in variables.new.mpiReplicaSpecs[a1].template && b3 in variables.old.mpiReplicaSpecs[a1].template
      && (b3 in [''spec''] || variables.new.mpiReplicaSpecs[a1].template[b3] == variables.old.mpiReplicaSpecs[a1].template[b3])))
      && (!(''spec'' in variables.new.mpiReplicaSpecs[a1].template) || [variables.new.mpiReplicaSpecs[a1].template.spec,
      variables.old.mpiReplicaSpecs[a1].template.spec].all(a4, a4.all(b4, b4 in [''nodeSelector'', ''tolerations'']
      || b4 in variables.new.mpiReplicaSpecs[a1].template.spec && b4 in variables.old.mpiReplicaSpecs[a1].template.spec
      && (variables.new.mpiReplicaSpecs[a1].template.spec[b4] == variables.old.mpiReplicaSpecs[a1].template.spec[b4])))))))'}
  - {message: the bridge may change only when and where a TrainJob runs, expression: 'request.kind.kind != ''TrainJob''
      || [variables.new, variables.old].all(a0, a0.all(b0, b0 in [''suspend''] || b0 in variables.new && b0 in variables.old
      && (variables.new[b0] == variables.old[b0])))'}
  - {message: the bridge may change only when and where a SparkApplication runs, expression: 'request.kind.kind
      != ''SparkApplication'' || [variables.new, variables.old].all(a0, a0.all(b0, b0 in [''suspend''] || b0 in
      variables.new && b0 in variables.old && (b0 in [''driver'', ''executor''] || variables.new[b0] == variables.old[b0])))
      && (!(''driver'' in variables.new) || [variables.new.driver, variables.old.driver].all(a1, a1.all(b1, b1 in
      variables.new.driver && b1 in variables.old.driver && (b1 in [''template''] || variables.new.driver[b1] ==
      variables.old.driver[b1]))) && (!(''template'' in variables.new.driver) || [variables.new.driver.template,
      variables.old.driver.template].all(a2, a2.all(b2, b2 in [''metadata''] || b2 in variables.new.driver.template
      && b2 in variables.old.driver.template && (b2 in [''spec''] || variables.new.driver.template[b2] == variables.old.driver.template[b2])))
      && (!(''spec'' in variables.new.driver.template) || [variables.new.driver.template.spec, variables.old.driver.template.spec].all(a3,
      a3.all(b3, b3 in [''nodeSelector'', ''tolerations''] || b3 in variables.new.driver.template.spec && b3 in
      variables.old.driver.template.spec && (variables.new.driver.template.spec[b3] == variables.old.driver.template.spec[b3]))))))
      && (!(''executor'' in variables.new) || [variables.new.executor, variables.old.executor].all(a1, a1.all(b1,
      b1 in variables.new.executor && b1 in variables.old.executor && (b1 in [''template''] || variables.new.executor[b1]
      == variables.old.executor[b1]))) && (!(''template'' in variables.new.executor) || [variables.new.executor.template,
      variables.old.executor.template].all(a2, a2.all(b2, b2 in [''metadata''] || b2 in variables.new.executor.template
      && b2 in variables.old.executor.template && (b2 in [''spec''] || variables.new.executor.template[b2] == variables.old.executor.template[b2])))
      && (!(''spec'' in variables.new.executor.template) || [variables.new.executor.template.spec, variables.old.executor.template.spec].all(a3,
      a3.all(b3, b3 in [''nodeSelector'', ''tolerations''] || b3 in variables.new.executor.template.spec && b3 in
      variables.old.executor.template.spec && (variables.new.executor.template.spec[b3] == variables.old.executor.template.spec[b3]))))))'}
  - {message: the bridge may change no quota, expression: 'request.kind.group != ''kueue.x-k8s.io'' || dyn(object).?spec
      == dyn(oldObject).?spec'}
  - {message: the bridge may change no gang, expression: 'request.kind.kind != ''PodGroup'' || dyn(object).?spec
      == dyn(oldObject).?spec'}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: roadstead-bridge}
spec:
  policyName: roadstead-bridge
  validationActions: [Deny]
