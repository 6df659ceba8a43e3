about: A popped pod is replaced by another of its name. Nothing meant for the first lands on the second.
subject: web
needs no replay: The pod in flight is gone, and its successor arrives as active.
steps:
  - add:
      Node a: {cpu: 1}
      Pod web: {uid: one, cpu: 1}

  - begin: attempt

  - delete: Pod web
    add:
      Pod web: {uid: two, cpu: 1}

  - decide: attempt
    finish: attempt
    expect:
      decisions: []
      queue: {web: active}
      stored events: 0
      # A workload is popped only in `decide`, so it is the second that is tried.
      workload:
        decisions:
          - Bind web a: {uid: two}
        queue: {}

  - then:
      decisions:
        - Bind web a: {uid: two}
      workload:
        decisions: []
---
about: The first pod's rejection does not park the second, nor count among its attempts.
subject: web
needs no replay: The pod in flight is gone, and its successor arrives as active.
steps:
  - add:
      Node a: {cpu: 1}
      Pod web: {uid: one, cpu: 2}

  - begin: attempt
    decide: attempt
    expect:
      decisions:
        - Unschedulable web: {uid: one}

  - delete: Pod web
    add:
      Pod web: {uid: two, cpu: 1}

  - finish: attempt
    expect:
      queue: {web: active}
      stored events: 0

  - then:
      decisions:
        - Bind web a: {uid: two}
      metrics:
        scheduler_pod_scheduling_attempts_sum: 1
      # One for each member.
      gang:
        metrics: {scheduler_pod_scheduling_attempts_sum: 2}
