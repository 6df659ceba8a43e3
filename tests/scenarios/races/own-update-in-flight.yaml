about: A pod gains the toleration that it needs while its old version is being rejected.
subject: web
steps:
  - add:
      Node a: {cpu: 1, taints: [dedicated]}
      Pod web: {cpu: 1}

  - begin: attempt
    decide: attempt

  # The update does not start a second attempt beside the first.
  - update:
      Pod web: {tolerates: [dedicated]}
    then:
      decisions: [Unschedulable web]
      queue: {web: in-flight}

  - finish: attempt
    expect:
      queue: {web: backoff}

  - then:
      decisions: [Bind web a]
      attempts: {web: 2}
      plain:
        metrics: {scheduler_schedule_attempts_total: 2}
---
about: Another pod's update, seen in flight, is not mistaken for one's own.
subject: [web, other]
steps:
  - add:
      Node a: {cpu: 2, taints: [dedicated]}
      Pod web: {cpu: 1}
      Pod other: {cpu: 1}

  - begin: attempt
    decide: attempt

  - update:
      Pod other: {tolerates: [dedicated]}

  - finish: attempt
    expect:
      queue: {web: unschedulable, other: backoff}

  - then:
      decisions: [Unschedulable web, Unschedulable other, Bind other a]
      attempts: {web: 1, other: 2}
