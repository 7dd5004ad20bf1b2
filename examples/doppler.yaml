apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: doppler
spec:
  profile: doppler
  agent:
    serviceAccounts: [doppler-operator-system/doppler-operator-controller-manager]
