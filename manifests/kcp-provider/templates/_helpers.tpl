{{- define "kcp-provider.name" -}}
{{ printf "%s-kcp-provider" .Release.Name | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "kcp-provider.selector" -}}
app.kubernetes.io/name: kube-provenance-kcp-provider
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kcp-provider.metadata" -}}
name: {{ include "kcp-provider.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "kcp-provider.selector" . | nindent 2 }}
{{- end }}

{{/* Empty unless it reads the service cluster. */}}
{{- define "kcp-provider.needsSight" -}}
{{- if or .Values.references .Values.debug .Values.debugWorkspaces }}true{{ end }}
{{- end }}

{{- define "kcp-provider.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
volumes:
  - name: kcp
    secret:
      secretName: {{ required "kubeconfigSecret must name the Secret with the kubeconfig for kcp" .Values.kubeconfigSecret | quote }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* It ends within the list of arguments. */}}
{{- define "kcp-provider.container" -}}
name: kcp-provider
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .Values.resources | nindent 2 }}
volumeMounts:
  - {name: kcp, mountPath: /kcp, readOnly: true}
args:
  - kcp-provider
  - {{ required "slice must name the APIExportEndpointSlice" .Values.slice | quote }}
  - --kubeconfig=/kcp/kubeconfig
{{- end }}
