about: Every spelling of a gang waits for its minimum, then starts whole.
ignore: [Unschedulable]
steps:
  - add:
      Node n: {cpu: 100}
      PodGroup co: {apiVersion: scheduling.x-k8s.io/v1alpha1, spec: {minMember: 2}}
      PodGroup volcano: {apiVersion: scheduling.volcano.sh/v1beta1, spec: {minMember: 2}}
      PodGroup native: {apiVersion: scheduling.k8s.io/v1alpha2, spec: {schedulingPolicy: {gang: {minCount: 2}}}}
      Workload listed:
        apiVersion: scheduling.k8s.io/v1alpha1
        spec: {podGroups: [{name: workers, policy: {gang: {minCount: 2}}}]}
      Pod co-1: &co {labels: {scheduling.x-k8s.io/pod-group: co}}
      Pod old-1: &old
        labels: {pod-group.scheduling.sigs.k8s.io/name: old, pod-group.scheduling.sigs.k8s.io/min-available: "2"}
      Pod volcano-1: &volcano {annotations: {scheduling.k8s.io/group-name: volcano}}
      Pod native-1: &native {schedulingGroup: {podGroupName: native}}
      Pod listed-1: &listed {workloadRef: {name: listed, podGroup: workers}}
    then:
      decisions in any order:
        - Inadmissible co: {short: members, queue: null}
        - Inadmissible old
        - Inadmissible volcano
        - Inadmissible native
        - Inadmissible listed.workers
  - add: {Pod co-2: *co, Pod old-2: *old, Pod volcano-2: *volcano, Pod native-2: *native, Pod listed-2: *listed}
    then:
      decisions:
        - Admit co
        - Bind co-{1..2}
        - Admit old
        - Bind old-{1..2}
        - Admit volcano
        - Bind volcano-{1..2}
        - Admit native
        - Bind native-{1..2}
        - Admit listed.workers
        - Bind listed-{1..2}
---
about: A gang waits for its PodGroup and for each task's minimum. Members above the minimum go as they fit.
steps:
  - add:
      Node n: {cpu: 3}
      Pod worker-{1..4}: {cpu: 1, annotations: {scheduling.k8s.io/group-name: g, volcano.sh/task-spec: worker}}
    then:
      decisions: [Inadmissible g: {message: "PodGroup 'default/g' not found"}]
  - add:
      PodGroup g:
        apiVersion: scheduling.volcano.sh/v1beta1
        spec: {minMember: 2, minTaskMember: {chief: 1}}
    then:
      decisions: [Inadmissible g: {message: "only 0 of the 1 pods that task 'chief' needs exist"}]
  - add:
      Pod chief: {cpu: 1, annotations: {scheduling.k8s.io/group-name: g, volcano.sh/task-spec: chief}}
    then:
      decisions: [Admit g, Bind chief, "Bind worker-{1..2}", "Unschedulable worker-{3..4}"]
---
about: Members that disagree are refused, and a pod above an exact count is left unbound, each with a reason.
steps:
  - add:
      Node n: {cpu: 100}
      Pod p-1: &two {labels: {kueue.x-k8s.io/pod-group-name: g}, annotations: {kueue.x-k8s.io/pod-group-total-count: "2"}}
      Pod odd: {labels: {kueue.x-k8s.io/pod-group-name: g}, annotations: {kueue.x-k8s.io/pod-group-total-count: "3"}}
      Pod bad: {labels: {kueue.x-k8s.io/pod-group-name: h}, annotations: {kueue.x-k8s.io/pod-group-total-count: two}}
    then:
      decisions:
        - Inadmissible g: {message: "the members disagree on its size: '2', '3'"}
        - Inadmissible h: {message: "*total-count is 'two', not a whole number*"}
  - delete: Pod odd
    add: {Pod p-2: *two, Pod p-3: *two}
    then:
      decisions: [Admit g, "Bind p-{1..2}", Inadmissible p-3: {short: seats}]
