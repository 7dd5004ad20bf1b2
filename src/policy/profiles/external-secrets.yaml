resources: [secrets]
ownKeys: [reconcile.external-secrets.io/*]
locators:
  - by: owner
    resource: externalsecrets.external-secrets.io
  # Under the other creation policies only a field manager names the ExternalSecret, and that is not trusted.
  - by: agent
    when: [{label: reconcile.external-secrets.io/managed}]
templatePaths: [spec.target.template.metadata]
images: [external-secrets]
