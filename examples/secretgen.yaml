apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: secretgen
spec:
  profile: secretgen
  agent:
    serviceAccounts: [secretgen-controller/secretgen-controller-sa]
