resources: [secrets, configmaps]
# A source does not say where it may be cloned to, so nothing can be inferred.
backfill: false
ownKeys: [generate.kyverno.io/*]
locators:
  - by: reference
    when: [{label: generate.kyverno.io/policy-name}]
    namespace: {label: generate.kyverno.io/source-namespace}
    uid: {label: generate.kyverno.io/source-uid}
images: [background-controller]
