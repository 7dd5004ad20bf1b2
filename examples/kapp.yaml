# kapp has no account of its own: name whoever runs it. Deploy with kapp-config.yaml.
apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: kapp
spec:
  profile: kapp
  agent:
    serviceAccounts: [kube-system/deployer]
