# Written by `make schemas` from deploy/chart/templates/bridge.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: roadstead-bridge-shadow
  namespace: roadstead-shadow
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: shadow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: shadow}
    spec:
      serviceAccountName: roadstead-bridge-shadow
      # Services' variables would be taken for flags, as ROADSTEAD_<FLAG>.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shadow
          image: "roadstead"
          args:
            - bridge
            - --shadow
            - --http=0.0.0.0:9471
            - --cluster=shadow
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
            requests:
              cpu: 500m
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
