resources:
  - secrets
  - configmaps
  - resourcequotas
  - roles.rbac.authorization.k8s.io
  - rolebindings.rbac.authorization.k8s.io
ownKeys: [accurate.cybozu.com/*, app.kubernetes.io/created-by]
markers: [accurate.cybozu.com/from, accurate.cybozu.com/generated]
instructions:
  annotations: [accurate.cybozu.com/propagate, accurate.cybozu.com/propagate-generated]
locators:
  - by: reference
    namespace: {annotation: accurate.cybozu.com/from}
    proof: agent
    push: {}
    permits:
      - sameName: true
        ifPresent: {annotation: accurate.cybozu.com/propagate}
        namespacePointsBack: [{label: accurate.cybozu.com/parent}, {label: accurate.cybozu.com/template}]
        allIfUnset: true
content: [data, binaryData, rules, subjects]
fieldManagers: [accurate-controller]
debugWarning: "debug mode: Accurate's copies get no plain keys, since it would pass them on"
images: [accurate]
