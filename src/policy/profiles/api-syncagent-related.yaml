# api-syncagent leaves no markers on a related resource. These come from mutations in the PublishedResource.
# Without those a consumer could type them, so this profile is apart, and `init` never proposes it.
resources: [secrets, configmaps]
backfill: false
ownKeys: [syncagent.kube-provenance.io/*]
notCopyIf: [{label: syncagent.kcp.io/remote-object-cluster}]
locators:
  - by: remote
    cluster: {annotation: syncagent.kube-provenance.io/cluster}
    namespace: {annotation: syncagent.kube-provenance.io/object, part: namespace}
    name: {annotation: syncagent.kube-provenance.io/object, part: name}
content: [spec, data, binaryData]
keepsExtraContent: true
kcp: true
fieldManagers: [api-syncagent]
