---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: platform}}
---
apiVersion: secrets.infisical.com/v1alpha1
kind: InfisicalSecret
metadata: {name: db, namespace: platform, uid: u198, resourceVersion: "198", generation: 1}
spec:
  authentication: {universalAuth: {secretsScope: {projectSlug: shop, envSlug: prod, secretsPath: "/db"}}}
  managedKubeSecretReferences: [{secretName: db, secretNamespace: shop}, {secretName: db, secretNamespace: depot}]
  managedKubeConfigMapReferences: [{configMapName: db, configMapNamespace: shop}]
status: {conditions: [{type: secrets.infisical.com/ReadyToSyncSecrets, status: "True", reason: OK}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
  uid: u199
  resourceVersion: "199"
  annotations: {secrets.infisical.com/version: "W/\"1a\""}
data: {password: b25l}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: db
  namespace: shop
  uid: u200
  resourceVersion: "200"
  annotations: {secrets.infisical.com/version: "W/\"1a\""}
data: {host: db}
---
apiVersion: secrets.infisical.com/v1alpha1
kind: InfisicalSecret
metadata: {name: mail, namespace: shop, uid: u197, resourceVersion: "197", generation: 1}
spec:
  authentication: {universalAuth: {secretsScope: {projectSlug: shop, envSlug: prod, secretsPath: "/mail"}}}
  managedSecretReference: {secretName: mail, secretNamespace: shop, creationPolicy: Owner}
status:
  conditions:
    - type: secrets.infisical.com/ReadyToSyncSecrets
      status: "False"
      reason: Error
      message: "Failed to sync secrets"
---
apiVersion: v1
kind: Secret
metadata:
  name: mail
  namespace: shop
  uid: u201
  resourceVersion: "201"
  annotations: {secrets.infisical.com/version: "W/\"1a\""}
  ownerReferences:
    - {apiVersion: secrets.infisical.com/v1alpha1, kind: InfisicalSecret, name: mail, uid: u197, controller: true}
data: {password: b25l}
---
apiVersion: secrets.infisical.com/v1beta1
kind: InfisicalStaticSecret
metadata: {name: static, namespace: depot, uid: u202, resourceVersion: "202", generation: 2}
spec:
  sources: [{projectSlug: shop, environmentSlug: prod, secretPath: "/"}]
  targets: [{kind: Secret, name: all, namespace: depot}]
status:
  conditions: [{type: secrets.infisical.com/LastReconcileStatus, status: "True", reason: OK, observedGeneration: 1}]
---
apiVersion: v1
kind: Secret
metadata:
  name: all
  namespace: depot
  uid: u203
  resourceVersion: "203"
  annotations: {secrets.infisical.com/version: "W/\"1a\""}
data: {password: b25l}
---
# No resource names it.
apiVersion: v1
kind: Secret
metadata:
  name: left
  namespace: depot
  uid: u204
  resourceVersion: "204"
  annotations: {secrets.infisical.com/version: "W/\"1a\""}
data: {password: b25l}
---
apiVersion: v1
kind: Secret
metadata: {name: origin, namespace: shop, uid: u290, resourceVersion: "290"}
data: {password: b25l}
---
apiVersion: secrets.infisical.com/v1alpha1
kind: InfisicalPushSecret
metadata: {name: origin, namespace: shop, uid: u291, resourceVersion: "291", generation: 1}
spec:
  destination: {projectSlug: shop, environmentSlug: prod, secretsPath: /}
  push: {secret: {secretName: origin, secretNamespace: shop}}
status: {conditions: [{type: secrets.infisical.com/Reconcile, status: "True", reason: Error, message: Reconcile failed}]}
