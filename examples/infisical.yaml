apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: infisical
spec:
  profile: infisical
  agent:
    serviceAccounts: [infisical-operator-system/infisical-operator-controller-manager]
