{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kube-provenance.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-provenance
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
      scheme: https
      authorization:
        credentials: {name: kube-provenance-metrics, key: token}
      tlsConfig:
        serverName: kube-provenance.{{ .Release.Namespace }}.svc
        ca:
          secret:
            name: {{ ternary "kube-provenance-tls" "kube-provenance-ca" .Values.certManager.enabled }}
            key: ca.crt
    # That scrape fails if our CA is damaged, so this one brings the news. It sends no token.
    - port: admin
      interval: {{ .Values.serviceMonitor.interval | quote }}
      metricRelabelings:
        - {action: keep, sourceLabels: [__name__], regex: kube_provenance_secret_damaged}
---
# Prometheus scrapes as this account, which may do nothing else. So we never see Prometheus's own token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kube-provenance-metrics
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: kube-provenance-metrics
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: kube-provenance-metrics
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-provenance-metrics
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-provenance-metrics
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-provenance-metrics
subjects:
  - kind: ServiceAccount
    name: kube-provenance-metrics
    namespace: {{ .Release.Namespace }}
{{- end }}
