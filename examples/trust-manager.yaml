apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: trust-manager
spec:
  profile: trust-manager
  agent:
    serviceAccounts: [cert-manager/trust-manager]
