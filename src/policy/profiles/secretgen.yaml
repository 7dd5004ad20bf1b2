resources: [secrets]
ownKeys: [secretgen.carvel.dev/*]
locators:
  - by: owner
    resource: secretimports.secretgen.carvel.dev
    namespacePath: spec.fromNamespace
    permits:
      - resource: secretexports.secretgen.carvel.dev
        namespaces: [{path: spec.toNamespace}, {path: "spec.toNamespaces[*]"}]
  # A placeholder merges several sources.
  - by: agent
    when: [{annotation: secretgen.carvel.dev/image-pull-secret}]
images: [secretgen-controller]
