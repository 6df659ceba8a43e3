"""Devices by claim: the dynamic resource allocation of resource.k8s.io."""
