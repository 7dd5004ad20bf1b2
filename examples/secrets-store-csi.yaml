apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: secrets-store-csi
spec:
  profile: secrets-store-csi
  agent:
    serviceAccounts: [kube-system/secrets-store-csi-driver]
