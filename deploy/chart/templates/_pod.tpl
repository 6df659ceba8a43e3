{{/* The pod template of a component. Takes a list of the root context, the component and its first arguments. */}}
{{- define "roadstead.pod" }}
{{- $root := index . 0 }}
{{- $component := index . 1 }}
{{- $values := $root.Values }}
{{- $isDaemon := eq $component "daemon" }}
{{- $isShadow := eq $component "shadow" }}
{{- $hasBroker := eq $values.mode "rabbitmq" }}
{{- $usesApi := not (and $isDaemon $hasBroker) }}
{{- $elects := and $usesApi (not $isShadow) }}
{{- $port := ternary 9470 9471 $isDaemon }}
{{- $files := include "roadstead.configFiles" $root | fromJson }}
{{- $hasScratch := and $isDaemon (not $values.journal.persistent) -}}
metadata:
  labels: {{ include "roadstead.labels" $component }}
spec:
  {{- if $usesApi }}
  serviceAccountName: roadstead-bridge{{ include "roadstead.suffix" $root }}
  {{- else }}
  # The daemon never talks to the API server.
  automountServiceAccountToken: false
  {{- end }}
  # Services' variables would be taken for flags, as ROADSTEAD_<FLAG>.
  enableServiceLinks: false
  {{- if and $values.priorityClassName (not $isShadow) }}
  priorityClassName: {{ $values.priorityClassName }}
  {{- end }}
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
  {{- with get $values $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- if gt (int $values.replicas) 1 }}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {{ include "roadstead.labels" $component }}
  {{- end }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    {{- if $isDaemon }}
    fsGroup: 65532
    {{- end }}
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: {{ $component }}
      image: {{ quote $values.image }}
      {{- with $values.imagePullPolicy }}
      imagePullPolicy: {{ . }}
      {{- end }}
      args:
        {{- range index . 2 }}
        - {{ . }}
        {{- end }}
        - --http=0.0.0.0:{{ $port }}
        {{- if $elects }}
        - --lease=$(POD_NAMESPACE)/roadstead
        {{- end }}
        {{- with $values.cluster | default (ternary "shadow" "" $isShadow) }}
        - --cluster={{ . }}
        {{- end }}
        {{- with $values.schedulerName }}
        - --scheduler-name={{ . }}
        {{- end }}
        {{- range $name, $_ := $files }}
        - --config=/etc/roadstead/{{ $name }}
        {{- end }}
        {{- range get $values.extraArgs $component }}
        - {{ quote . }}
        {{- end }}
      {{- if $elects }}
      env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
      {{- end }}
      {{- if $hasBroker }}
      envFrom:
        - secretRef: {name: {{ $values.rabbitmq.secretName }}}
      {{- end }}
      {{- if or $isDaemon $files }}
      volumeMounts:
        {{- if $isDaemon }}
        - {name: journal, mountPath: /var/lib/roadstead}
        {{- end }}
        {{- if $files }}
        - {name: config, mountPath: /etc/roadstead, readOnly: true}
        {{- end }}
      {{- end }}
      ports:
        - {name: http, containerPort: {{ $port }}}
      {{- if $isDaemon }}
      startupProbe:
        httpGet: {path: /healthz, port: http}
        failureThreshold: 60
      {{- end }}
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        timeoutSeconds: 10
      resources: {{- get $values.resources $component | toYaml | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
  {{- if or $hasScratch $files }}
  volumes:
    {{- if $hasScratch }}
    - name: journal
      emptyDir: {sizeLimit: {{ $values.journal.size }}}
    {{- end }}
    {{- if $files }}
    - name: config
      configMap: {name: roadstead{{ include "roadstead.suffix" $root }}}
    {{- end }}
  {{- end }}
{{- end }}
