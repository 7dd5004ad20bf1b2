apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: config-syncer
spec:
  profile: config-syncer
  agent:
    serviceAccounts: [kube-system/config-syncer]
