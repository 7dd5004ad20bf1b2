resources: [externalsecrets.external-secrets.io]
locators:
  - by: owner
    resource: clusterexternalsecrets.external-secrets.io
    permits:
      - selector: {path: "spec.namespaceSelectors[*]"}
        namespaces: [{path: "spec.namespaces[*]"}]
      - selector: {path: spec.namespaceSelector}
dialect: {patterns: names}
customResources:
  - resource: clusterexternalsecrets.external-secrets.io
    status:
      failedNamespaces: "status.failedNamespaces[*].namespace"
    writes:
      - resource: externalsecrets.external-secrets.io
        name: "{spec.externalSecretName|metadata.name}"
        namespaces: ["spec.namespaces[*]"]
        namespaceSelectors: ["spec.namespaceSelectors[*]", spec.namespaceSelector]
        spec: spec.externalSecretSpec
images: [external-secrets]
