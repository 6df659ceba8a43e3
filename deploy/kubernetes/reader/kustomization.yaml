# What a live bridge and a shadow have in common: a namespace, and an account that may read.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - account.yaml
