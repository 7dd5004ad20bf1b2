{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "kcp-provider.metadata" . | nindent 2 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "kcp-provider.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: admin
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- if not .Values.podMonitor.enabled }}
{{- fail "prometheusRule goes by the job of the PodMonitor; set podMonitor.enabled too" }}
{{- end }}
{{- /* The Prometheus operator names a PodMonitor's job after it. */}}
{{- $job := printf `{job="%s/%s"}` .Release.Namespace (include "kcp-provider.name" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kcp-provider.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: {{ include "kcp-provider.name" . }}
      rules:
        - alert: KubeProvenanceKcpDeletionWaiting
          expr: time() - min by (job, resource) (kube_provenance_kcp_held_since_timestamp_seconds{{ $job }}) > {{ .Values.prometheusRule.deletionWaitSeconds | int }}
          labels: {severity: warning}
          annotations:
            summary: A consumer's deletion has waited too long. `kubectl provenance doctor --kcp-export` names the object.
        - alert: KubeProvenanceKcpNoLeader
          expr: absent(kube_provenance_kcp_leader{{ $job }} == 1)
          for: 5m
          labels: {severity: critical, job: {{ printf "%s/%s" .Release.Namespace (include "kcp-provider.name" .) | quote }}}
          annotations:
            summary: No replica releases finalizers, so consumers' deletions wait.
        - alert: KubeProvenanceKcpWatchDown
          expr: min by (job, watch) (kube_provenance_kcp_watch_down_seconds{{ $job }}) > 300
          labels: {severity: warning}
          annotations:
            summary: A watch has been down for five minutes. /readyz says why.
        - alert: KubeProvenanceKcpStranded
          expr: sum by (job) (increase(kube_provenance_kcp_stranded_total{{ $job }}[1h])) > 0
          labels: {severity: warning}
          annotations:
            summary: A held object has left our reach. The leader's log has the command that frees it.
{{- end }}
