apiVersion: v2
name: roadstead
description: A cluster scheduler with quota, gangs and rebalancing
version: 0.2.0
kubeVersion: ">=1.30.0-0"
