apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: replicator
spec:
  profile: kubernetes-replicator
  agent:
    serviceAccounts: [kube-system/kubernetes-replicator]
  # So that there is something to see. The default, private, adds only the sealed record.
  mode: debug
  template:
    metadata:
      labels: {example.com/replicated: "true"}
