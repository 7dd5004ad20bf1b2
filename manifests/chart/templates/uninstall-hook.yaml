{{- define "kube-provenance.hook" -}}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- if .Values.uninstallHook.enabled -}}
# An account of its own, which exists only during the uninstall: the server may delete nothing.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kube-provenance-uninstall
  namespace: {{ .Release.Namespace }}
  {{- include "kube-provenance.hook" "0" | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-provenance-uninstall
  {{- include "kube-provenance.hook" "0" | nindent 2 }}
rules:
  - apiGroups: [kube-provenance.io]
    resources: [provenancepolicies]
    verbs: [list, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [kube-provenance]
    verbs: [get, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-provenance-kinds, kube-provenance-seen]
    verbs: [delete]
  # Without that ConfigMap, only a look at every kind shows that nothing of ours is left.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
  # They get their workloads' annotations, ours included.
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [get, patch]
{{- range $binding, $role := dict "" "uninstall" "-kinds" "kinds" "-aggregate" "aggregate" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-provenance-uninstall{{ $binding }}
  {{- include "kube-provenance.hook" "1" | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-provenance-{{ $role }}
subjects:
  - kind: ServiceAccount
    name: kube-provenance-uninstall
    namespace: {{ $.Release.Namespace }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: kube-provenance-uninstall
  namespace: {{ .Release.Namespace }}
  {{- include "kube-provenance.hook" "2" | nindent 2 }}
spec:
  backoffLimit: 2
  template:
    spec:
      serviceAccountName: kube-provenance-uninstall
      restartPolicy: Never
      {{- include "kube-provenance.pod" . | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "kube-provenance.container" . | nindent 10 }}
          args:
            - uninstall
            - --yes
            - --marked-kinds
            - --namespace={{ .Release.Namespace }}
{{- end }}
