# A copier of your own, which writes example.com/from: NAMESPACE/NAME and example.com/version on each copy.
apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata:
  name: mirror
spec:
  profile: custom
  agent:
    serviceAccounts: [tools/mirror]
  custom:
    resources: [secrets, configmaps]
    content: [data]
    locators:
      - by: reference
        namespace: {annotation: example.com/from, part: namespace}
        name: {annotation: example.com/from, part: name}
        version: {annotation: example.com/version}
        permits:
          - namespaces: [{annotation: example.com/mirror-to}]
