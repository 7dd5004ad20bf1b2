apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: kubernetes-external-secrets
spec:
  profile: kubernetes-external-secrets
  agent:
    serviceAccounts: [kube-system/kubernetes-external-secrets]
