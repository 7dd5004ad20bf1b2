apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: reflector
spec:
  profile: reflector
  agent:
    serviceAccounts: [kube-system/reflector]
  # Reflector copies no labels itself.
  propagate:
    labels: [example.com/*]
