apiVersion: apps/v1
kind: Deployment
metadata:
  name: roadstead-bridge
spec:
  replicas: 1
  # A cluster has one executor at a time.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: bridge}
  template:
    metadata:
      labels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: bridge}
    spec:
      serviceAccountName: roadstead-bridge
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bridge
          image: roadstead
          args: [bridge, --http=0.0.0.0:9471]
          envFrom:
            - secretRef: {name: roadstead-broker}
          ports:
            - {name: http, containerPort: 9471}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
