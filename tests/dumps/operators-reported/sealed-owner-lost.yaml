{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot}}
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata:
  name: gateway
  namespace: shop
  uid: u1
  resourceVersion: "501"
  creationTimestamp: "2026-03-01T08:00:00Z"
  generation: 1
spec: {encryptedData: {hook: QUJD}}
status: {observedGeneration: 1, conditions: [{type: Synced, status: "False"}]}
---
apiVersion: v1
kind: Secret
metadata: {name: gateway, namespace: shop, uid: u2, resourceVersion: "502", creationTimestamp: "2026-03-01T08:00:00Z"}
data: {hook: b2xk}
---
apiVersion: v1
kind: Secret
metadata:
  name: unrelated
  namespace: depot
  uid: u3
  resourceVersion: "503"
  creationTimestamp: "2026-03-01T08:00:00Z"
data: {k: dg==}
