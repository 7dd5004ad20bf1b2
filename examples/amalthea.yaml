apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: amalthea
spec:
  profile: amalthea
  agent:
    serviceAccounts: [renku/amalthea-sessions-controller-manager]
  propagate:
    labels: [renku.io/*]
