{{- if .Values.networkPolicy.enabled -}}
{{- if not .Values.networkPolicy.webhookFrom -}}
{{- fail "networkPolicy.webhookFrom is empty, so the NetworkPolicy would protect nothing; list the API server's peers, as docs/managed-clusters.md says" -}}
{{- else if .Values.hostNetwork -}}
{{- fail "a NetworkPolicy does not apply to Pods with hostNetwork, so it would protect nothing; turn networkPolicy.enabled off" -}}
{{- end -}}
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
    {{- range $port, $peers := dict "webhook" .Values.networkPolicy.webhookFrom "admin" .Values.networkPolicy.metricsFrom "metrics" .Values.networkPolicy.metricsFrom }}
    - ports:
        - port: {{ $port }}
      {{- with $peers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
