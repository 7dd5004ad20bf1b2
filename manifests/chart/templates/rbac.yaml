apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kube-provenance.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-provenance
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [kube-provenance.io]
    resources: [provenancepolicies]
    verbs: [list, watch]
  - apiGroups: [kube-provenance.io]
    resources: [provenancepolicies/status]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [kube-provenance]
    verbs: [list, watch, patch]
  # To tell a kind of referrer that is gone from one that is not served.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  # To check who asks for the metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-provenance-kinds
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
rules:
  # RBAC has no right to metadata alone: this one reads every Secret in the cluster.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, patch]
  {{- if .Values.rbac.replicatedRoles }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    verbs: [escalate]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [bind]
  {{- end }}
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-provenance-aggregate
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        kube-provenance.io/aggregate: "true"
{{- range list "kube-provenance" "kube-provenance-kinds" "kube-provenance-aggregate" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ . }}
  labels:
    {{- include "kube-provenance.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ . }}
subjects:
  - kind: ServiceAccount
    name: kube-provenance
    namespace: {{ $.Release.Namespace }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "kube-provenance.metadata" . | nindent 2 }}
rules:
  # `create` cannot be limited by name.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kube-provenance-keys]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kube-provenance-ca]
    verbs: [list, watch, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-provenance-kinds, kube-provenance-seen]
    verbs: [list, watch, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-provenance]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "kube-provenance.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kube-provenance
subjects:
  - kind: ServiceAccount
    name: kube-provenance
    namespace: {{ .Release.Namespace }}
