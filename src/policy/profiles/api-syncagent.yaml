# The kinds of related resources. Add each published kind in the policy.
resources: [secrets, configmaps]
backfill: false
ownKeys: [syncagent.kcp.io/*, related-resources.syncagent.kcp.io/*]
notCopyIf: [{label: syncagent.kcp.io/object-state}]
locators:
  - by: remote
    cluster: {label: syncagent.kcp.io/remote-object-cluster}
    namespace: {annotation: syncagent.kcp.io/remote-object-namespace}
    name: {annotation: syncagent.kcp.io/remote-object-name}
  # Related resources are created without markers.
  - by: agent
finalizer: syncagent.kcp.io/cleanup
content: [spec, data, binaryData]
keepsExtraContent: true
syncsAcrossClusters: true
kcp: true
fieldManagers: [api-syncagent]
images: [api-syncagent]
