# Written by `make schemas` from deploy/chart/templates/bridge.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: roadstead-bridge
  namespace: roadstead
spec:
  replicas: 1
  # A new bridge may not be ready until the old one has stopped.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: bridge}
  template:
    metadata:
      labels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: bridge}
    spec:
      serviceAccountName: roadstead-bridge
      # Services' variables would be taken for flags, as ROADSTEAD_<FLAG>.
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bridge
          image: "roadstead"
          args:
            - bridge
            - --http=0.0.0.0:9471
            - --lease=$(POD_NAMESPACE)/roadstead
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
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
            requests:
              cpu: 500m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
