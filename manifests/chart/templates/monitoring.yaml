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
        - alert: KubeProvenanceSecretDamaged
          expr: max by (secret) (kube_provenance_secret_damaged) > 0
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: One of our Secrets cannot be loaded, so no replica can start.
            description: kubectl provenance doctor
        - alert: KubeProvenanceUnreachable
          expr: max(kube_provenance_unreachable) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The API server does not call the webhook, so nothing is marked.
            description: kubectl get provenancepolicies -o wide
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
        {{- $byNamespace := .Values.prometheusRule.byNamespace }}
        {{- range $alert := list
          (list "Orphaned" "orphaned" "1h" "Copies have outlived their source.")
          (list "Stale" "stale" "15m" "Copies still have an old version of their source.")
          (list "Missing" "missing" "15m" "A source asks for copies that do not exist.")
          (list "InConflict" "conflict" "15m" "Several sources target one name.") }}
        {{- $state := index $alert 1 }}
        - alert: KubeProvenanceCopies{{ index $alert 0 }}
          {{- if $byNamespace }}
          expr: >-
            max by (namespace) (label_replace(kube_provenance_namespace_copies{state="{{ $state }}"},
            "namespace", "$1", "object_namespace", "(.*)")) > 0
          {{- else }}
          expr: max(kube_provenance_copies{state="{{ $state }}"}) > 0
          {{- end }}
          for: {{ index $alert 2 }}
          labels: {severity: warning}
          annotations:
            summary: {{ index $alert 3 }}
            description: kubectl provenance audit {{ ternary "-n {{ $labels.namespace }}" "-A" $byNamespace }} --state {{ $state }} -o wide
        {{- end }}
        - alert: KubeProvenanceHeldForLong
          {{- if $byNamespace }}
          expr: >-
            time() - min by (namespace, agent) (label_replace(kube_provenance_namespace_held_since_timestamp_seconds,
            "namespace", "$1", "object_namespace", "(.*)")) > 3600
          {{- else }}
          expr: time() - min by (agent) (kube_provenance_held_since_timestamp_seconds) > 3600
          {{- end }}
          labels: {severity: warning}
          annotations:
            summary: A finalizer of ours has held up a deletion for an hour.
            description: kubectl provenance trace on the object says what it waits for.
        {{- /* Only the API server sees a call that we never answered. Its series starts at 1, which increase() misses. */}}
        {{- $failures := `apiserver_admission_webhook_fail_open_count{name="mark.kube-provenance.io"}` }}
        - alert: KubeProvenanceFailedOpen
          expr: >-
            sum(increase({{ $failures }}[15m]) > 0
            or ({{ $failures }} unless {{ $failures }} offset 15m)) > 0
          labels: {severity: warning}
          annotations:
            summary: The API server admitted writes without our answer, so copies may be unmarked.
            description: kubectl provenance audit -A --state unmarked
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kube-provenance-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
    {{- .Values.grafanaDashboard.labels | toYaml | nindent 4 }}
  {{- with .Values.grafanaDashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  kube-provenance.json: {{ .Files.Get "dashboard.yaml" | fromYaml | toJson | quote }}
{{- end }}
