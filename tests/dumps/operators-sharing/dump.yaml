{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: closing, deletionTimestamp: "2026-03-01T08:00:00Z"}}
---
# A failing owner, and an ExternalSecret that merges one key into its Secret.
apiVersion: example.org/v1
kind: Database
metadata: {name: db, namespace: shop, uid: u1, resourceVersion: "1", generation: 1}
status: {conditions: [{type: Ready, status: "False", reason: Unreachable}]}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: extra, namespace: shop, uid: u2, resourceVersion: "2", generation: 1}
spec: {target: {name: db, creationPolicy: Merge}}
status: {syncedResourceVersion: 1-0, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
  uid: u3
  resourceVersion: "3"
  labels: {reconcile.external-secrets.io/managed: "true"}
  ownerReferences: [{apiVersion: example.org/v1, kind: Database, name: db, uid: u1, controller: true}]
---
# Its target is given as a manifest.
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: token, namespace: shop, uid: u4, resourceVersion: "4", generation: 1}
spec: {target: {manifest: {apiVersion: v1, kind: Secret}}}
status: {syncedResourceVersion: 1-0, conditions: [{type: Ready, status: "True"}]}
---
# A class that no Pod mounts names the same Secret, and so does a SealedSecret that is asked to patch it.
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClass
metadata: {name: idle, namespace: shop, uid: u5, resourceVersion: "5", generation: 1}
spec: {provider: vault, secretObjects: [{secretName: token}]}
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata: {name: token, namespace: shop, uid: u6, resourceVersion: "6", generation: 1}
spec: {encryptedData: {}}
status: {observedGeneration: 1, conditions: [{type: Synced, status: "True"}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: token
  namespace: shop
  uid: u7
  resourceVersion: "7"
  annotations: {sealedsecrets.bitnami.com/patch: "true"}
  ownerReferences: [{apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: token, uid: u4, controller: true}]
---
apiVersion: external-secrets.io/v1
kind: ClusterExternalSecret
metadata: {name: everywhere, uid: u8, resourceVersion: "8", generation: 1}
spec: {namespaces: [shop, closing, not-yet]}
