resources: [secrets, configmaps]
ownKeys: [trust.cert-manager.io/*]
locators:
  - by: owner
    when: [{label: trust.cert-manager.io/bundle}]
    resource: bundles.trust.cert-manager.io
    push:
      onlyIfSet: {secrets: spec.target.secret.key, configmaps: spec.target.configMap.key}
    permits:
      - sameName: true
        selector: {path: spec.target.namespaceSelector}
        allIfUnset: true
# A target that has other keys too keeps its label and owner, and loses the hash.
detached:
  unless: [{annotation: trust.cert-manager.io/hash}]
fieldManagers: [trust-manager]
customResources:
  # The namespace of its sources is a flag of the tool.
  - resource: bundles.trust.cert-manager.io
    reads:
      - {for: {each: ["spec.sources[*].secret"]}, resource: secrets, key: "{.name}"}
      - {for: {each: ["spec.sources[*].configMap"]}, resource: configmaps, key: "{.name}"}
      - for: {each: ["spec.sources[*].secret"], when: [{path: .selector}]}
        resource: secrets
        search: {labels: .selector}
      - for: {each: ["spec.sources[*].configMap"], when: [{path: .selector}]}
        resource: configmaps
        search: {labels: .selector}
targetNamespaces: {flag: target-namespaces}
images: [trust-manager]
