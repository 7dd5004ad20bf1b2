apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: here, uid: u1, resourceVersion: "501", creationTimestamp: "2026-03-01T08:00:00Z"}
spec: {provider: {kubernetes: {remoteNamespace: shop, auth: {serviceAccount: {name: pusher, namespace: edge}}}}}
---
apiVersion: v1
kind: Secret
metadata: {name: api, namespace: edge, uid: u2, resourceVersion: "502", creationTimestamp: "2026-03-01T08:00:00Z"}
data: {token: YQ==}
---
apiVersion: external-secrets.io/v1alpha1
kind: PushSecret
metadata: {name: api, namespace: edge, uid: u3, resourceVersion: "503", creationTimestamp: "2026-03-01T08:00:00Z"}
spec:
  secretStoreRefs: [{kind: ClusterSecretStore, name: here}]
  selector: {secret: {name: api}}
  data: [{match: {remoteRef: {remoteKey: api-pushed}}}]
status: {refreshTime: "2026-03-01T08:00:00Z", conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: api-pushed
  namespace: shop
  uid: u4
  resourceVersion: "504"
  creationTimestamp: "2026-03-01T08:00:00Z"
data: {token: YQ==}
