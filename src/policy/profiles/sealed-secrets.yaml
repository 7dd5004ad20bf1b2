resources: [secrets]
ownKeys: [sealedsecrets.bitnami.com/*]
markers: [sealedsecrets.bitnami.com/skip-set-owner-references]
instructions:
  labels: [sealedsecrets.bitnami.com/sealed-secrets-key]
  annotations:
    - sealedsecrets.bitnami.com/cluster-wide
    - sealedsecrets.bitnami.com/namespace-wide
    - sealedsecrets.bitnami.com/managed
    - sealedsecrets.bitnami.com/patch
    - sealedsecrets.bitnami.com/skip-set-owner-references
locators:
  - by: owner
    resource: sealedsecrets.bitnami.com
  - by: reference
    when: [{annotation: sealedsecrets.bitnami.com/skip-set-owner-references}]
    resource: sealedsecrets.bitnami.com
    scope: sameNamespace
customResources:
  - resource: sealedsecrets.bitnami.com
    writes:
      - name: "{metadata.name}"
        invitedBy: sealedsecrets.bitnami.com/patch
images: [sealed-secrets-controller]
