resources: [secrets, configmaps]
ownKeys: [kubed.appscode.com/*]
markers: [kubed.appscode.com/origin*]
instructions:
  annotations: [kubed.appscode.com/sync, kubed.appscode.com/sync-contexts]
locators:
  - by: reference
    namespace: {annotation: kubed.appscode.com/origin, jsonField: namespace}
    name: {annotation: kubed.appscode.com/origin, jsonField: name}
    uid: {annotation: kubed.appscode.com/origin, jsonField: uid}
    version: {annotation: kubed.appscode.com/origin, jsonField: resourceVersion}
    push: {}
    permits:
      - sameName: true
        selector: {annotation: kubed.appscode.com/sync}
      - sameName: true
        ifTrue: {annotation: kubed.appscode.com/sync}
        allIfUnset: true
dialect: {truth: exact}
content: [data, binaryData]
syncsAcrossClusters: true
originCluster: {label: kubed.appscode.com/origin.cluster}
permitsOtherClusters: {annotation: kubed.appscode.com/sync-contexts}
fieldManagers: [config-syncer, kubed]
images: [config-syncer, kubed]
