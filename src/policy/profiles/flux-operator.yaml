resources: [secrets, configmaps]
# A source does not say where it may be copied to, so nothing can be inferred.
backfill: false
ownKeys: [fluxcd.controlplane.io/*, resourceset.fluxcd.controlplane.io/*]
markers: [fluxcd.controlplane.io/copyFrom, resourceset.fluxcd.controlplane.io/*]
locators:
  - by: reference
    namespace: {annotation: fluxcd.controlplane.io/copyFrom, part: namespace}
    name: {annotation: fluxcd.controlplane.io/copyFrom, part: name}
content: [data, binaryData]
fieldManagers: [flux-operator]
images: [flux-operator]
