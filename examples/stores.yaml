# A dump in which one key in Vault feeds three namespaces. docs/operators.md reads it.
---
{apiVersion: v1, kind: Namespace, metadata: {name: billing}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: app}}}
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: vault, uid: u225, resourceVersion: "225", generation: 1}
spec: {provider: {vault: {server: "https://vault.example", path: kv}}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: db, namespace: shop, uid: u224, resourceVersion: "224", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: prod/db}}]
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions:
    - {type: Ready, status: "False", reason: SecretSyncedError, message: "could not get secret data from provider"}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
  uid: u226
  resourceVersion: "226"
  ownerReferences: [{apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: db, uid: u224, controller: true}]
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: all, namespace: billing, uid: u227, resourceVersion: "227", generation: 1}
spec: {secretStoreRef: {kind: ClusterSecretStore, name: vault}, dataFrom: [{find: {path: prod}}]}
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: all
  namespace: billing
  uid: u228
  resourceVersion: "228"
  ownerReferences: [{apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: all, uid: u227, controller: true}]
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: secrets.hashicorp.com/v1beta1
kind: VaultStaticSecret
metadata: {name: db, namespace: depot, uid: u229, resourceVersion: "229", generation: 1}
spec: {mount: kv, path: prod/db, destination: {name: db, create: true}}
status: {lastGeneration: 1, conditions: [{type: Ready, status: "True", observedGeneration: 1}]}
