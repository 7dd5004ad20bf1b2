apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: syncagent
spec:
  profile: api-syncagent
  agent:
    serviceAccounts: [kcp-system/api-syncagent]
  # Each published kind, and the kinds of its related resources.
  resources: [databases.example.org, secrets]
  # Ours goes only where the agent puts syncagent.kcp.io/cleanup, and shows which agent that was.
  finalizer:
    copies: false
