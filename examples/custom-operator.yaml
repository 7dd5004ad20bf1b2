# sops-secrets-operator needs no profile to be traced. This one adds its status, which has no conditions.
apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: sops
spec:
  profile: custom
  agent:
    serviceAccounts: [sops/sops-sops-secrets-operator]
  custom:
    resources: [secrets]
    locators:
      - by: owner
        resource: sopssecrets.isindir.github.com
    customResources:
      - resource: sopssecrets.isindir.github.com
        status:
          syncedIf: {path: status.message, is: [Healthy]}
