{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kube-provenance.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kube-provenance.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $peers := dict "webhook" .Values.networkPolicy.webhookFrom "admin" .Values.networkPolicy.metricsFrom }}
    - ports:
        - port: {{ $port }}
      {{- with $peers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
