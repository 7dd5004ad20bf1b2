resources: [secrets]
ownKeys: [secretgen.carvel.dev/*]
markers: [secretgen.carvel.dev/image-pull-secret, secretgen.carvel.dev/status]
instructions:
  annotations:
    - secretgen.carvel.dev/image-pull-secret
    - secretgen.carvel.dev/excluded-from-wildcard-matching
    - secretgen.carvel.dev/weight
locators:
  - by: owner
    resource: secretimports.secretgen.carvel.dev
    namespacePath: spec.fromNamespace
    permits:
      - resource: secretexports.secretgen.carvel.dev
        namespaces: [{path: spec.toNamespace}, {path: "spec.toNamespaces[*]"}]
        wildcardExcept: {annotation: secretgen.carvel.dev/excluded-from-wildcard-matching}
        unevaluated: [{path: "spec.dangerousToNamespacesSelector[*]"}]
  # A placeholder merges several sources.
  - by: agent
    when: [{annotation: secretgen.carvel.dev/image-pull-secret}]
dialect: {patterns: names}
content: [data]
customResources:
  - resource: secretimports.secretgen.carvel.dev
    status:
      conditions: [ReconcileSucceeded]
      failed: [{type: ReconcileFailed, status: "True"}]
    writes:
      - name: "{metadata.name}"
images: [secretgen-controller]
