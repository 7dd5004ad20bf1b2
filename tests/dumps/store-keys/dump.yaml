---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: lab}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: edge}}
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: vault, uid: u164, resourceVersion: "164", generation: 1, labels: {role: main}}
spec: {provider: {vault: {server: "https://vault.example", path: kv}}}
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: aws, uid: u165, resourceVersion: "165", generation: 1}
spec: {provider: {aws: {service: SecretsManager}}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: db, namespace: shop, uid: u160, resourceVersion: "160", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: prod/db}}]
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
  uid: u161
  resourceVersion: "161"
  ownerReferences: [{apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: db, uid: u160, controller: true}]
  labels: {reconcile.external-secrets.io/managed: "true"}
  annotations: {replicator.v1.mittwald.de/replicate-to: lab}
data: {password: b25l}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: lab
  uid: u166
  resourceVersion: "166"
  creationTimestamp: "2026-03-01T08:00:00Z"
  annotations:
    replicator.v1.mittwald.de/replicated-from-version: "161"
    replicator.v1.mittwald.de/replicated-keys: password
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: whole, namespace: depot, uid: u167, resourceVersion: "167", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  dataFrom: [{extract: {key: prod/db}, sourceRef: {storeRef: {kind: ClusterSecretStore, name: aws}}}]
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: whole
  namespace: depot
  uid: u168
  resourceVersion: "168"
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: whole, uid: u167, controller: true}
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: search, namespace: lab, uid: u169, resourceVersion: "169", generation: 1}
spec: {secretStoreRef: {kind: ClusterSecretStore, name: vault}, dataFrom: [{find: {path: prod, name: {regexp: "db$"}}}]}
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: search
  namespace: lab
  uid: u170
  resourceVersion: "170"
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: search, uid: u169, controller: true}
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: other-search, namespace: lab, uid: u171, resourceVersion: "171", generation: 1}
spec: {secretStoreRef: {kind: ClusterSecretStore, name: vault}, dataFrom: [{find: {path: staging}}]}
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: other-search
  namespace: lab
  uid: u172
  resourceVersion: "172"
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: other-search, uid: u171, controller: true}
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: replica, namespace: lab, uid: u173, resourceVersion: "173", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: prod/db-replica}}]
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: replica
  namespace: lab
  uid: u174
  resourceVersion: "174"
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: replica, uid: u173, controller: true}
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: generated, namespace: lab, uid: u175, resourceVersion: "175", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  dataFrom: [{sourceRef: {generatorRef: {kind: Password, name: p}}}]
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: generated
  namespace: lab
  uid: u176
  resourceVersion: "176"
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: generated, uid: u175, controller: true}
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: absent, namespace: edge, uid: u177, resourceVersion: "177", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: prod/db}}]
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: secrets.hashicorp.com/v1beta1
kind: VaultStaticSecret
metadata: {name: db, namespace: depot, uid: u163, resourceVersion: "163", generation: 1}
spec: {mount: kv, path: prod/db, destination: {name: vault-db, create: true}}
status: {lastGeneration: 1, conditions: [{type: Ready, status: "True", observedGeneration: 1}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: vault-db
  namespace: depot
  uid: u178
  resourceVersion: "178"
  ownerReferences: [{apiVersion: secrets.hashicorp.com/v1beta1, kind: VaultStaticSecret, name: db, uid: u163}]
data: {password: b25l}
---
apiVersion: v1
kind: Secret
metadata: {name: api, namespace: edge, uid: u179, resourceVersion: "179"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1alpha1
kind: PushSecret
metadata: {name: api, namespace: edge, uid: u162, resourceVersion: "162", generation: 1}
spec:
  secretStoreRefs: [{kind: ClusterSecretStore, labelSelector: {matchLabels: {role: main}}}]
  selector: {secret: {name: api}}
  data: [{match: {secretKey: password, remoteRef: {remoteKey: shared/api}}}]
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: api, namespace: shop, uid: u180, resourceVersion: "180", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: shared/api}}]
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: api
  namespace: shop
  uid: u181
  resourceVersion: "181"
  ownerReferences: [{apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: api, uid: u180, controller: true}]
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
# The same key at another provider.
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: api, namespace: depot, uid: u182, resourceVersion: "182", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: aws}
  data: [{secretKey: password, remoteRef: {key: shared/api}}]
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: api
  namespace: depot
  uid: u183
  resourceVersion: "183"
  ownerReferences: [{apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: api, uid: u182, controller: true}]
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
