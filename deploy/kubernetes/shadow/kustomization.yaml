# A bridge that only reads, and judges the scheduler that you have. It needs no broker and no daemon.
# Its names differ from the live bridge's, so either can be applied or deleted without touching the other.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: roadstead-shadow
resources:
  - namespace.yaml
  - reader.yaml
  - bridge.yaml
images:
  - name: roadstead
    newName: roadstead
    newTag: latest
