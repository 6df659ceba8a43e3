# The daemon and the bridge. They need a RabbitMQ and a Secret that names it: see docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: roadstead
resources:
  - namespace.yaml
  - reader.yaml
  - executor.yaml
  - guard.yaml
  - daemon.yaml
  - bridge.yaml
images:
  - name: roadstead
    newName: roadstead
    newTag: latest
