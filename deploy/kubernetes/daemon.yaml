# Written by `make schemas` from deploy/chart/templates/daemon.yaml.
apiVersion: v1
kind: Service
metadata:
  name: roadstead
  namespace: roadstead
  labels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: daemon}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: daemon}
  ports:
    - {name: http, port: 9470}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: roadstead
  namespace: roadstead
spec:
  serviceName: roadstead
  replicas: 1
  # Otherwise a daemon that is not ready could not be replaced by a corrected one.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: daemon}
  template:
    metadata:
      labels: {app.kubernetes.io/name: roadstead, app.kubernetes.io/component: daemon}
    spec:
      # The daemon never talks to the API server.
      automountServiceAccountToken: false
      # Services' variables would be taken for flags, as ROADSTEAD_<FLAG>.
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: daemon
          image: "roadstead"
          args:
            - run
            - --state-dir=/var/lib/roadstead
            - --http=0.0.0.0:9470
          envFrom:
            - secretRef: {name: roadstead-broker}
          volumeMounts:
            - {name: journal, mountPath: /var/lib/roadstead}
          ports:
            - {name: http, containerPort: 9470}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests:
              cpu: "1"
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
  volumeClaimTemplates:
    - metadata:
        name: journal
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 12Gi}
