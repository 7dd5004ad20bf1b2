---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {tier: app}}}
---
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClass
metadata: {name: vault, namespace: shop, uid: u185, resourceVersion: "185", generation: 1}
spec:
  provider: vault
  parameters:
    roleName: shop
    objects: "- objectName: \"db\"\n  secretPath: \"secret/data/prod/db\"\n  secretKey: \"password\"\n"
  secretObjects: [{secretName: db, type: Opaque}]
---
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClassPodStatus
metadata: {name: web-1-shop-vault, namespace: shop, uid: u186, resourceVersion: "186", generation: 1}
status: {mounted: true, secretProviderClassName: vault}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
  uid: u188
  resourceVersion: "188"
  labels: {secrets-store.csi.k8s.io/managed: "true"}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8, uid: u187}]
data: {password: b25l}
---
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClass
metadata: {name: aws, namespace: depot, uid: u189, resourceVersion: "189", generation: 1}
spec:
  provider: aws
  parameters: {objects: "- objectName: prod/db\n  objectType: secretsmanager\n"}
  secretObjects: [{secretName: db, type: Opaque}]
---
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClassPodStatus
metadata: {name: job-depot-aws, namespace: depot, uid: u184, resourceVersion: "184", generation: 1}
status: {mounted: true, secretProviderClassName: aws}
---
# A bare Pod mounts it.
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: depot
  uid: u190
  resourceVersion: "190"
  labels: {secrets-store.csi.k8s.io/managed: "true"}
  ownerReferences:
    - {apiVersion: secrets-store.csi.x-k8s.io/v1, kind: SecretProviderClassPodStatus, name: job-depot-aws, uid: u184}
data: {password: b25l}
---
# A Pod mounts it, and the driver has made no Secret.
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClass
metadata: {name: azure, namespace: shop, uid: u191, resourceVersion: "191", generation: 1}
spec:
  provider: azure
  parameters: {keyvaultName: prod, objects: "array:\n  - |\n    objectName: mailer\n    objectType: secret\n"}
  secretObjects: [{secretName: mailer, type: Opaque}]
---
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClassPodStatus
metadata: {name: web-1-shop-azure, namespace: shop, uid: u192, resourceVersion: "192", generation: 1}
status: {mounted: true, secretProviderClassName: azure}
---
# No Pod mounts it, so no Secret is due.
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClass
metadata: {name: idle, namespace: shop, uid: u193, resourceVersion: "193", generation: 1}
spec:
  provider: gcp
  parameters: {secrets: "- resourceName: \"projects/p/secrets/idle/versions/latest\"\n"}
  secretObjects: [{secretName: idle, type: Opaque}]
---
# We do not know this provider's format.
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClass
metadata: {name: other, namespace: depot, uid: u194, resourceVersion: "194", generation: 1}
spec: {provider: conjur, parameters: {account: prod}, secretObjects: [{secretName: other, type: Opaque}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: other
  namespace: depot
  uid: u195
  resourceVersion: "195"
  labels: {secrets-store.csi.k8s.io/managed: "true"}
data: {password: b25l}
---
# No class names it.
apiVersion: v1
kind: Secret
metadata:
  name: left
  namespace: depot
  uid: u196
  resourceVersion: "196"
  labels: {secrets-store.csi.k8s.io/managed: "true"}
data: {password: b25l}
