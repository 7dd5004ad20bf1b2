---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: lab}}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: synced, namespace: shop, uid: u107, resourceVersion: "107", generation: 1}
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
  name: synced
  namespace: shop
  uid: u108
  resourceVersion: "108"
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: synced, uid: u107, controller: true}
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: failing, namespace: shop, uid: u109, resourceVersion: "109", generation: 1}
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
  name: failing
  namespace: shop
  uid: u110
  resourceVersion: "110"
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: failing, uid: u109, controller: true}
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: behind, namespace: shop, uid: u111, resourceVersion: "111", generation: 3}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: prod/db}}]
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "2-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: behind
  namespace: shop
  uid: u112
  resourceVersion: "112"
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: behind, uid: u111, controller: true}
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: renamed, namespace: shop, uid: u113, resourceVersion: "113", generation: 2}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: prod/db}}]
  target: {name: new-name}
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "2-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: old-name
  namespace: shop
  uid: u114
  resourceVersion: "114"
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: renamed, uid: u113, controller: true}
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: merge, namespace: shop, uid: u115, resourceVersion: "115", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: prod/db}}]
  target: {name: merged, creationPolicy: Merge}
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: merge-more, namespace: shop, uid: u116, resourceVersion: "116", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: prod/more}}]
  target: {name: merged, creationPolicy: Merge}
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: v1
kind: Secret
metadata:
  name: merged
  namespace: shop
  uid: u117
  resourceVersion: "117"
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
# It writes nothing, so nothing is missing.
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: none, namespace: shop, uid: u118, resourceVersion: "118", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: prod/db}}]
  target: {creationPolicy: None}
status:
  refreshTime: "2026-03-01T08:00:00Z"
  syncedResourceVersion: "1-0a1b"
  conditions: [{type: Ready, status: "True", reason: SecretSynced}]
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata: {name: sealed-failing, namespace: shop, uid: u101, resourceVersion: "101", generation: 1}
spec: {encryptedData: {password: QUJD}}
status:
  observedGeneration: 1
  conditions: [{type: Synced, status: "False", message: "no key could decrypt secret (password)"}]
---
apiVersion: v1
kind: Secret
metadata:
  name: sealed-failing
  namespace: shop
  uid: u119
  resourceVersion: "119"
  ownerReferences:
    - {apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, name: sealed-failing, uid: u101, controller: true}
data: {password: b25l}
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata: {name: sealed-behind, namespace: shop, uid: u102, resourceVersion: "102", generation: 2}
spec: {encryptedData: {password: QUJD}}
status: {observedGeneration: 1, conditions: [{type: Synced, status: "True"}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: sealed-behind
  namespace: shop
  uid: u120
  resourceVersion: "120"
  ownerReferences:
    - {apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, name: sealed-behind, uid: u102, controller: true}
data: {password: b25l}
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata: {name: sealed-patch, namespace: shop, uid: u103, resourceVersion: "103", generation: 1}
spec: {encryptedData: {password: QUJD}}
status: {observedGeneration: 1, conditions: [{type: Synced, status: "True"}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: sealed-patch
  namespace: shop
  uid: u121
  resourceVersion: "121"
  annotations: {sealedsecrets.bitnami.com/patch: "true"}
data: {password: b25l}
---
# SecretSynced stays False until the data changes.
apiVersion: secrets.hashicorp.com/v1beta1
kind: VaultStaticSecret
metadata: {name: recovered, namespace: shop, uid: u104, resourceVersion: "104", generation: 1}
spec: {mount: kv, path: prod/db, destination: {name: vault-recovered, create: true}}
status:
  lastGeneration: 1
  conditions:
    - {type: SecretSynced, status: "False", observedGeneration: 1}
    - {type: Ready, status: "True", observedGeneration: 1}
    - {type: Healthy, status: "True", observedGeneration: 1}
---
apiVersion: v1
kind: Secret
metadata:
  name: vault-recovered
  namespace: shop
  uid: u122
  resourceVersion: "122"
  ownerReferences: [{apiVersion: secrets.hashicorp.com/v1beta1, kind: VaultStaticSecret, name: recovered, uid: u104}]
data: {password: b25l}
---
apiVersion: secrets.hashicorp.com/v1beta1
kind: VaultStaticSecret
metadata: {name: filled, namespace: shop, uid: u123, resourceVersion: "123", generation: 1}
spec: {mount: kv, path: prod/db, destination: {name: vault-filled, create: false}}
status: {lastGeneration: 1, conditions: [{type: Ready, status: "True", observedGeneration: 1}]}
---
apiVersion: v1
kind: Secret
metadata: {name: vault-filled, namespace: shop, uid: u124, resourceVersion: "124"}
data: {password: b25l}
---
apiVersion: external-secrets.io/v1
kind: ClusterExternalSecret
metadata: {name: everywhere, uid: u105, resourceVersion: "105", generation: 1}
spec: {externalSecretName: fanned, namespaceSelectors: [{matchLabels: {tier: app}}]}
status:
  failedNamespaces: [{namespace: depot}]
  conditions: [{type: Ready, status: "False", message: "one or more namespaces failed"}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: fanned
  namespace: shop
  uid: u125
  resourceVersion: "125"
  generation: 1
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ClusterExternalSecret, name: everywhere, uid: u105, controller: true}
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
  name: fanned
  namespace: shop
  uid: u126
  resourceVersion: "126"
  ownerReferences:
    - {apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: fanned, uid: u125, controller: true}
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: first, namespace: depot, uid: u106, resourceVersion: "106", generation: 1}
spec: {secretName: contested}
status:
  conditions: [{type: Ready, status: "True", reason: Ready, observedGeneration: 1}]
  notAfter: "2999-01-01T00:00:00Z"
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: second, namespace: depot, uid: u127, resourceVersion: "127", generation: 1}
spec: {secretName: contested}
status: {conditions: [{type: Ready, status: "False", reason: IncorrectCertificate, observedGeneration: 1}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: contested
  namespace: depot
  uid: u128
  resourceVersion: "128"
  annotations: {cert-manager.io/certificate-name: first}
data: {tls.crt: Yw==}
---
# The next key is no copy, although it has an owner.
apiVersion: v1
kind: Secret
metadata:
  name: first-8xk2p
  namespace: depot
  uid: u129
  resourceVersion: "129"
  ownerReferences: [{apiVersion: cert-manager.io/v1, kind: Certificate, name: first, uid: u106, controller: true}]
  labels: {cert-manager.io/next-private-key: "true"}
data: {password: b25l}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: renewing, namespace: depot, uid: u130, resourceVersion: "130", generation: 1}
spec: {secretName: renewing}
status:
  conditions:
    - {type: Ready, status: "True", reason: Ready, observedGeneration: 1}
    - {type: Issuing, status: "True", reason: Renewing}
  notAfter: "2999-01-01T00:00:00Z"
---
apiVersion: v1
kind: Secret
metadata:
  name: renewing
  namespace: depot
  uid: u131
  resourceVersion: "131"
  annotations: {cert-manager.io/certificate-name: renewing}
data: {tls.crt: Yw==}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: unrenewed, namespace: depot, uid: u132, resourceVersion: "132", generation: 1}
spec: {secretName: unrenewed}
status:
  conditions:
    - {type: Ready, status: "True", reason: Ready, observedGeneration: 1}
    - {type: Issuing, status: "False", reason: Failed, message: "The certificate request has failed to complete"}
  notAfter: "2999-01-01T00:00:00Z"
---
apiVersion: v1
kind: Secret
metadata:
  name: unrenewed
  namespace: depot
  uid: u133
  resourceVersion: "133"
  annotations: {cert-manager.io/certificate-name: unrenewed}
data: {tls.crt: Yw==}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web, namespace: depot, uid: u134, resourceVersion: "134", generation: 1}
spec: {secretName: web}
status:
  conditions: [{type: Ready, status: "True", reason: Ready, observedGeneration: 1}]
  notAfter: "2999-01-01T00:00:00Z"
---
apiVersion: v1
kind: Secret
metadata:
  name: web
  namespace: depot
  uid: u135
  resourceVersion: "135"
  annotations: {cert-manager.io/certificate-name: web}
data: {tls.crt: d2Vi}
---
# Saved by hand from depot/web.
apiVersion: v1
kind: Secret
metadata:
  name: web
  namespace: lab
  uid: u136
  resourceVersion: "136"
  annotations: {cert-manager.io/certificate-name: web}
data: {tls.crt: d2Vi}
---
# Saved by hand from another cluster.
apiVersion: v1
kind: Secret
metadata:
  name: applied
  namespace: lab
  uid: u137
  resourceVersion: "137"
  annotations: {cert-manager.io/certificate-name: applied}
  managedFields:
    - manager: kubectl-client-side-apply
      operation: Update
      time: "2026-03-01T08:00:00Z"
      fieldsV1: {f:data: {f:tls.crt: {}}}
data: {tls.crt: Yw==}
---
# Its Certificate was deleted.
apiVersion: v1
kind: Secret
metadata:
  name: left
  namespace: lab
  uid: u138
  resourceVersion: "138"
  annotations: {cert-manager.io/certificate-name: left}
  managedFields:
    - manager: cert-manager-certificates-issuing
      operation: Update
      time: "2026-03-01T08:00:00Z"
      fieldsV1: {f:data: {f:tls.crt: {}}}
data: {tls.crt: Yw==}
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: loud, namespace: lab, uid: u139, resourceVersion: "139", generation: 1}
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: vault}
  data: [{secretKey: password, remoteRef: {key: prod/db}}]
status:
  conditions:
    - type: Ready
      status: "False"
      reason: Err
      message: "\u001b[2J\"quoted\"\nnot done: forged xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
---
apiVersion: v1
kind: Secret
metadata:
  name: loud
  namespace: lab
  uid: u140
  resourceVersion: "140"
  ownerReferences: [{apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: loud, uid: u139, controller: true}]
  labels: {reconcile.external-secrets.io/managed: "true"}
data: {password: b25l}
