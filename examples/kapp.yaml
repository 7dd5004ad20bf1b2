# kapp has no account of its own: name whoever runs it. If you deploy with kapp-config.yaml, set rebaseRules: true.
apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: kapp
spec:
  profile: kapp
  agent:
    serviceAccounts: [kube-system/deployer]
