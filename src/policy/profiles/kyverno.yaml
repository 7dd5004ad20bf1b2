resources: [secrets, configmaps]
# A source does not say where it may be cloned to, so nothing can be inferred.
backfill: false
ownKeys: [generate.kyverno.io/*]
locators:
  - by: reference
    when: [{label: generate.kyverno.io/policy-name}]
    namespace: {label: generate.kyverno.io/source-namespace}
    uid: {label: generate.kyverno.io/source-uid}
  # A GeneratingPolicy states no namespace, and leaves one that its source carried.
  - by: reference
    when: [{label: generate.kyverno.io/policy-name}]
    scope: allNamespaces
    uid: {label: generate.kyverno.io/source-uid}
  # Release 1.10. A tenant's own Policy can have Kyverno write these labels.
  - by: reference
    when: [{label: generate.kyverno.io/policy-name}]
    unless: [{label: generate.kyverno.io/source-uid}]
    namespace: {label: generate.kyverno.io/source-namespace}
    name: {label: generate.kyverno.io/source-name}
    proof: permit
  # Release 1.9 says that an object is a clone, and not of what.
  - by: agent
    when: [{label: generate.kyverno.io/clone-policy-name}, {label: kyverno.io/generated-by-kind}]
content: [data, binaryData]
finalizers: false
fieldManagers: [background-controller]
images: [background-controller]
