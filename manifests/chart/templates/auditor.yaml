{{- if .Values.auditor.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-provenance-auditor
  labels:
    {{- include "kube-provenance.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps, namespaces, persistentvolumeclaims, persistentvolumes, pods, podtemplates,
      replicationcontrollers, resourcequotas, secrets, serviceaccounts, services]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, roles]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
  - apiGroups: [kube-provenance.io]
    resources: [provenancepolicies]
    verbs: [get, list]
  # Some other consumers.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [backendtlspolicies, gatewayclasses, gateways, listenersets]
    verbs: [get, list]
  - apiGroups: [gateway.networking.x-k8s.io]
    resources: [xlistenersets]
    verbs: [get, list]
  - apiGroups: [networking.istio.io]
    resources: [gateways]
    verbs: [get, list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list]
  # The built-in profiles' sources.
  - apiGroups: [amalthea.dev]
    resources: [amaltheasessions]
    verbs: [get, list]
  - apiGroups: [bitnami.com]
    resources: [sealedsecrets]
    verbs: [get, list]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [get, list]
  - apiGroups: [clustersecret.io]
    resources: [clustersecrets]
    verbs: [get, list]
  - apiGroups: [external-secrets.io]
    resources: [clusterexternalsecrets, clusterpushsecrets, clustersecretstores, externalsecrets, pushsecrets,
      secretstores]
    verbs: [get, list]
  - apiGroups: [kubernetes-client.io]
    resources: [externalsecrets]
    verbs: [get, list]
  - apiGroups: [secretgen.carvel.dev]
    resources: [secretexports, secretimports]
    verbs: [get, list]
  - apiGroups: [secrets-store.csi.x-k8s.io]
    resources: [secretproviderclasses, secretproviderclasspodstatuses]
    verbs: [get, list]
  - apiGroups: [secrets.doppler.com]
    resources: [dopplersecrets]
    verbs: [get, list]
  - apiGroups: [secrets.infisical.com]
    resources: [infisicaldynamicsecrets, infisicalpushsecrets, infisicalsecrets, infisicalstaticsecrets]
    verbs: [get, list]
  - apiGroups: [secrets.hashicorp.com]
    resources: [vaultdynamicsecrets, vaultpkisecrets, vaultstaticsecrets]
    verbs: [get, list]
  - apiGroups: [syncagent.kcp.io]
    resources: [publishedresources]
    verbs: [get, list]
  - apiGroups: [trust.cert-manager.io]
    resources: [bundles]
    verbs: [get, list]
  # It says which namespace has the sealing key.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [kube-provenance]
    verbs: [get]
  # An object of any kind may refer to a copy. So `copies --consumers` is complete, and `prune --dry-run` plans a
  # deletion, only with `list` on every kind, which auditor.listEveryKind adds. `doctor` names what a caller lacks.
  {{- if .Values.auditor.listEveryKind }}
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
  {{- end }}
  {{- range .Values.rbac.extraRules }}
  - {{ merge (dict "verbs" (list "get" "list")) (omit . "verbs") | toJson }}
  {{- end }}
{{- with .Values.auditor.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-provenance-auditor
  labels:
    {{- include "kube-provenance.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-provenance-auditor
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
