{{- $ports := .Values.ports -}}
{{- /* Managed control planes may call Pods on 10250. On a node, that port is the kubelet's. */ -}}
{{- $webhookPort := $ports.webhook | default (ternary 8443 10250 .Values.hostNetwork) | int -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kube-provenance.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- /* On the host's network, a new Pod may need the ports of an old one. */}}
      maxUnavailable: {{ if .Values.hostNetwork }}1{{ else }}0{{ end }}
      maxSurge: {{ if .Values.hostNetwork }}0{{ else }}1{{ end }}
  selector:
    matchLabels:
      {{- include "kube-provenance.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- /* A leader of release 0.2 opens the webhook to anyone if a Pod lacks this label. */}}
        {{- $secretPath := dict "webhook.kube-provenance.io/secret-path" "true" }}
        {{- toYaml (merge (include "kube-provenance.selector" . | fromYaml) $secretPath .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: kube-provenance
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "kube-provenance.pod" . | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "kube-provenance.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: webhook
          {{- include "kube-provenance.container" . | nindent 10 }}
          args:
            - serve
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            - --repair-rate={{ .Values.repairRate | int }}
            {{- if .Values.allNamespaces }}
            - --all-namespaces
            {{- end }}
            {{- if .Values.prometheusRule.byNamespace }}
            - --metrics-by-namespace
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --tls-dir=/tls
            {{- end }}
            {{- if .Values.webhook.clientCAConfigMap }}
            - --client-ca=/client-ca/ca.crt
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: KUBE_PROVENANCE_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: KUBE_PROVENANCE_LISTEN
              value: "[::]:{{ $webhookPort }}"
            - name: KUBE_PROVENANCE_ADMIN_LISTEN
              value: "[::]:{{ $ports.admin | int }}"
            - name: KUBE_PROVENANCE_METRICS_LISTEN
              value: "[::]:{{ $ports.metrics | int }}"
          ports:
            - name: webhook
              containerPort: {{ $webhookPort }}
            - name: admin
              containerPort: {{ $ports.admin | int }}
            - name: metrics
              containerPort: {{ $ports.metrics | int }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            timeoutSeconds: 5
          {{- $volumes := dict }}
          {{- if .Values.certManager.enabled }}
          {{- $_ := set $volumes "tls" (dict "secret" (dict "secretName" "kube-provenance-tls")) }}
          {{- end }}
          {{- with .Values.webhook.clientCAConfigMap }}
          {{- $_ := set $volumes "client-ca" (dict "configMap" (dict "name" .)) }}
          {{- end }}
          {{- with $volumes }}
          volumeMounts:
            {{- range $name, $_ := . }}
            - name: {{ $name }}
              mountPath: /{{ $name }}
              readOnly: true
            {{- end }}
      volumes:
        {{- range $name, $source := . }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
          {{- end }}
