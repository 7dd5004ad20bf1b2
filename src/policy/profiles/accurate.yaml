resources:
  - secrets
  - configmaps
  - resourcequotas
  - roles.rbac.authorization.k8s.io
  - rolebindings.rbac.authorization.k8s.io
ownKeys: [accurate.cybozu.com/*, app.kubernetes.io/created-by]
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
images: [accurate]
