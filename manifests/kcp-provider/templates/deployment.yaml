apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kcp-provider.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    {{- /* A replica with a mistake in its flags never turns ready, and the old ones then go on. */}}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "kcp-provider.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kcp-provider.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "kcp-provider.name" . }}
      automountServiceAccountToken: {{ include "kcp-provider.needsSight" . | default "false" }}
      {{- include "kcp-provider.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "kcp-provider.selector" . | nindent 14 }}
      containers:
        - {{- include "kcp-provider.container" . | nindent 10 }}
            - {{ printf "--agent=%s" (.Values.agent | default .Values.slice) | quote }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- range .Values.references }}
            - {{ printf "--reference=%s" . | quote }}
            {{- end }}
            {{- if .Values.debug }}
            - --debug
            {{- end }}
            {{- range .Values.debugWorkspaces }}
            - {{ printf "--debug-workspace=%s" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          ports:
            - {name: admin, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kcp-provider.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "kcp-provider.selector" . | nindent 6 }}
