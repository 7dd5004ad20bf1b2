resources: [secrets]
locators:
  - by: owner
    resource: externalsecrets.kubernetes-client.io
templatePaths: [spec.template.metadata, secretDescriptor.template.metadata]
images: [kubernetes-external-secrets]
