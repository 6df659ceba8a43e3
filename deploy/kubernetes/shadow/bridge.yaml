apiVersion: apps/v1
kind: Deployment
metadata:
  name: roadstead-bridge
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: shadow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: shadow}
    spec:
      serviceAccountName: roadstead-bridge
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shadow
          image: roadstead
          args: [bridge, --shadow, --cluster=shadow, --http=0.0.0.0:9471]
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
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
