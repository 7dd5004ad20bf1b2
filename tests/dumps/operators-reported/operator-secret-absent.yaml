{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: mailer, namespace: shop, uid: u1, resourceVersion: "501", creationTimestamp: "2026-03-01T08:00:00Z"}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: safe}
  target: {name: mailer, immutable: true}
  dataFrom: [{extract: {key: mailer}}]
status: {refreshTime: "2026-03-01T08:00:00Z", conditions: [{type: Ready, status: "True", reason: SecretSynced}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: unrelated
  namespace: depot
  uid: u2
  resourceVersion: "502"
  creationTimestamp: "2026-03-01T08:00:00Z"
data: {k: dg==}
