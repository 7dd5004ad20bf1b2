apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: replicator
spec:
  profile: kubernetes-replicator
  agent:
    serviceAccounts: [kube-system/kubernetes-replicator]
  resources: [secrets, configmaps]
  template:
    metadata:
      labels: {cnpg.io/reload: "true"}
      annotations: {argocd.argoproj.io/sync-options: Prune=false}
  # A push brings the source's labels along, and with this one Argo CD would claim the copy.
  remove:
    labels: [app.kubernetes.io/instance]
