apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: external-secrets
spec:
  profile: external-secrets
  agent:
    serviceAccounts: [external-secrets/external-secrets]
