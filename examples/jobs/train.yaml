apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
  labels: {kueue.x-k8s.io/queue-name: main}
spec:
  suspend: true
  replicatedJobs:
    - name: workers
      template:
        spec:
          parallelism: 3
          completions: 3
          template:
            spec:
              schedulerName: roadstead
              containers:
                - name: main
                  image: pytorch/pytorch
                  command: [nvidia-smi]
                  resources: {limits: {nvidia.com/gpu: 4}}
