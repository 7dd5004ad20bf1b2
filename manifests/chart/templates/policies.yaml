{{- range $name, $spec := .Values.policies }}
---
apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "kube-provenance.labels" $ | nindent 4 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
