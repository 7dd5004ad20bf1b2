{{/* Names are fixed: a cluster has one installation, and the server and the CLI find its parts by name. */}}
{{- define "kube-provenance.selector" -}}
app.kubernetes.io/name: kube-provenance
app.kubernetes.io/component: webhook
{{- end }}

{{- define "kube-provenance.labels" -}}
app.kubernetes.io/name: kube-provenance
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "kube-provenance.metadata" -}}
name: kube-provenance
namespace: {{ .Release.Namespace }}
labels:
  {{- include "kube-provenance.labels" . | nindent 2 }}
{{- end }}

{{- define "kube-provenance.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{- define "kube-provenance.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
