{{- /* No rules, matchConditions, caBundle or path: the server writes those, and even an empty list here would wipe them. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kube-provenance
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
  annotations:
    {{- toYaml (merge (deepCopy .Values.webhook.annotations) (dict "admissions.enforcer/disabled" "true")) | nindent 4 }}
  {{- if .Values.certManager.enabled }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/kube-provenance
  {{- end }}
webhooks:
  - name: mark.kube-provenance.io
    clientConfig:
      service:
        namespace: {{ .Release.Namespace }}
        name: kube-provenance
        port: 8443
    admissionReviewVersions: [v1]
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    sideEffects: None
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchExpressions:
        - key: kube-provenance.io/inject
          operator: {{ ternary "NotIn" "In" .Values.allNamespaces }}
          values: [{{ ternary "disabled" "enabled" .Values.allNamespaces }}]
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system{{ if .Values.allNamespaces }}, {{ .Release.Namespace | quote }}{{ end }}]
