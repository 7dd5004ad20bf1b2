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
    - port: admin
      interval: {{ .Values.serviceMonitor.interval | quote }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kube-provenance.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: kube-provenance
      rules:
        - alert: KubeProvenanceNoLeader
          expr: absent(kube_provenance_leader == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica repairs, so finalizers are not released.
        - alert: KubeProvenanceCertificateExpiring
          expr: min(kube_provenance_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The webhook's certificate or CA expires within a week.
        - alert: KubeProvenanceIndexStale
          expr: max by (resource) (kube_provenance_index_stale_seconds) > 300
          labels: {severity: warning}
          annotations:
            summary: A watch has been down for five minutes, so sources go unrecorded.
        - alert: KubeProvenancePolicyNotReady
          expr: min by (policy) (kube_provenance_policy_ready) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A policy is not served. Its Ready condition says why.
        - alert: KubeProvenanceRepairBackedOff
          expr: max(kube_provenance_repair_backed_off) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Repair keeps failing or being undone. The leader's log names the objects.
{{- end }}
