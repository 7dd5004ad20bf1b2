apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: kyverno
spec:
  profile: kyverno
  agent:
    serviceAccounts: [kyverno/kyverno-background-controller]
