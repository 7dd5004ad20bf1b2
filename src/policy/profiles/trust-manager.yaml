resources: [secrets, configmaps]
ownKeys: [trust.cert-manager.io/*]
locators:
  - by: owner
    when: [{label: trust.cert-manager.io/bundle}]
    resource: bundles.trust.cert-manager.io
    permits:
      - sameName: true
        selector: {path: spec.target.namespaceSelector}
        allIfUnset: true
images: [trust-manager]
