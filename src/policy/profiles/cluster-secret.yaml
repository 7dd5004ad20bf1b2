resources: [secrets]
ownKeys: [clustersecret.io, clustersecret.io/*]
locators:
  - by: reference
    when: [{annotation: clustersecret.io/created-by}]
    resource: clustersecrets.clustersecret.io
    scope: cluster
    proof: agent
    push: {}
    permits:
      - namespaces: [{path: "matchNamespace[*]"}]
        exceptNamespaces: [{path: "avoidNamespaces[*]"}]
        allIfUnset: true
dialect: {patterns: pythonPrefix}
content: [data]
customResources:
  - resource: clustersecrets.clustersecret.io
    reads:
      - for: {each: [data.valueFrom.secretKeyRef]}
        resource: secrets
        namespace: "{.namespace}"
        key: "{.name}"
images: [clustersecret]
