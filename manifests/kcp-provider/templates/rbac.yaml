apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kcp-provider.metadata" . | nindent 2 }}
{{- if include "kcp-provider.needsSight" . }}
{{- if not .Values.kinds }}
{{- fail "references and debug mode need `kinds`: each published kind, and each kind of related resource from kcp" }}
{{- end }}
{{- $name := printf "%s-%s" .Release.Namespace (include "kcp-provider.name" .) }}
---
# It writes nothing in this cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "kcp-provider.selector" . | nindent 4 }}
rules:
  - apiGroups: [syncagent.kcp.io]
    resources: [publishedresources]
    verbs: [list]
  {{- range .Values.kinds }}
  {{- $parts := splitList "." . }}
  - apiGroups: [{{ rest $parts | join "." | quote }}]
    resources: [{{ first $parts | quote }}]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "kcp-provider.selector" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "kcp-provider.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
