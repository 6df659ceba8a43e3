# one-process: the daemon and the bridge together, with no broker.
# rabbitmq:    the two apart, on a RabbitMQ of yours.
# shadow:      a bridge that only reads, and judges the scheduler that you have.
mode: one-process

# No image is published. Build deploy/container/Dockerfile, and name the result here.
image: roadstead
imagePullPolicy: ""
imagePullSecrets: []

# Empty means that of the configuration's first profile, or else `roadstead`.
schedulerName: ""
# Names the broker's queues, and labels the metrics. Empty means `default`, or `shadow` in that mode.
cluster: ""

# Roadstead's configuration, as in docs/configuration.md. A change applies without a restart. null mounts none.
config: {}
# Other systems' files, by name: --set-file 'configFiles.kueue\.yaml=kueue.yaml'
configFiles: {}
# The plurals of `config.jobKinds`, where English does not give them: {Octopus: octopodes}
jobKindPlurals: {}

# One leads, and the others stand by. A shadow has one.
replicas: 1
disruptionBudget:
  enabled: false

journal:
  # Otherwise it goes with its pod, and the next pod starts from a relist.
  persistent: true
  # The journal keeps itself under 10 GiB.
  size: 12Gi
  storageClassName: ""

rabbitmq:
  # A Secret of yours with ROADSTEAD_AMQP_URL, ROADSTEAD_AMQP_PASSWORD and, for the page, ROADSTEAD_HTTP_TOKEN.
  secretName: roadstead-broker
  # With `file` there is one daemon, and only the bridge has replicas. See docs/journal.md before you change it.
  journal: file

# Each is created only where the cluster has none, and is never changed or deleted. A shadow creates none.
crds:
  kueue: true
  podMigrationJobs: true

# These apply to the namespaces that have `namespaceLabel` set to "true".
policies:
  namespaceLabel: roadstead/managed
  # Needs MutatingAdmissionPolicy, which is behind a feature gate in Kubernetes 1.34 and 1.35.
  setSchedulerName: false
  requireQueue: false

# Both need the Prometheus operator. `labels` are those that your Prometheus selects by.
monitoring:
  serviceMonitor: false
  alerts: false
  labels: {}

# `daemon` is also the one process. A shadow takes `shadow`.
resources:
  daemon:
    requests: {cpu: "1", memory: 1Gi}
  bridge:
    requests: {cpu: 500m, memory: 256Mi}
  shadow:
    requests: {cpu: 500m, memory: 1Gi}
# More flags, such as --journal-days=3.
extraArgs:
  daemon: []
  bridge: []
  shadow: []

# A cluster that restricts this class needs a ResourceQuota for it in the namespace. A shadow has no class.
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
