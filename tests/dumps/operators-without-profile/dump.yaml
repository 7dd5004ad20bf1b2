---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {tier: app}}}
---
apiVersion: onepassword.com/v1
kind: OnePasswordItem
metadata: {name: item, namespace: shop, uid: u141, resourceVersion: "141", generation: 1}
spec: {itemPath: vaults/prod/items/db}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: item
  namespace: shop
  uid: u151
  resourceVersion: "151"
  ownerReferences: [{apiVersion: onepassword.com/v1, kind: OnePasswordItem, name: item, uid: u141}]
  annotations: {operator.1password.io/item-path: vaults/a1/items/b2, operator.1password.io/item-version: "3"}
data: {password: b25l}
---
apiVersion: onepassword.com/v1
kind: OnePasswordItem
metadata: {name: item-failing, namespace: shop, uid: u142, resourceVersion: "142", generation: 1}
spec: {itemPath: vaults/prod/items/db}
status:
  conditions:
    - {type: Ready, status: "False", message: "Failed to retrieve item: No vaults found with identifier \"prod\""}
---
apiVersion: v1
kind: Secret
metadata:
  name: item-failing
  namespace: shop
  uid: u152
  resourceVersion: "152"
  ownerReferences: [{apiVersion: onepassword.com/v1, kind: OnePasswordItem, name: item-failing, uid: u142}]
  annotations: {operator.1password.io/item-path: vaults/a1/items/b2, operator.1password.io/item-version: "3"}
data: {password: b25l}
---
apiVersion: spv.no/v2beta1
kind: AzureKeyVaultSecret
metadata: {name: user, namespace: shop, uid: u143, resourceVersion: "143", generation: 1}
spec: {vault: {name: prod, object: {name: user, type: secret}}, output: {secret: {name: azure, dataKey: user}}}
status: {secretName: azure, lastAzureUpdate: "2026-03-01T08:00:00Z"}
---
apiVersion: spv.no/v2beta1
kind: AzureKeyVaultSecret
metadata: {name: password, namespace: shop, uid: u144, resourceVersion: "144", generation: 1}
spec: {vault: {name: prod, object: {name: password, type: secret}}, output: {secret: {name: azure, dataKey: password}}}
status: {secretName: azure, lastAzureUpdate: "2026-03-01T08:00:00Z"}
---
apiVersion: v1
kind: Secret
metadata:
  name: azure
  namespace: shop
  uid: u153
  resourceVersion: "153"
  ownerReferences:
    - {apiVersion: spv.no/v2beta1, kind: AzureKeyVaultSecret, name: user, uid: u143}
    - {apiVersion: spv.no/v2beta1, kind: AzureKeyVaultSecret, name: password, uid: u144}
data: {password: b25l}
---
apiVersion: rds.aws.upbound.io/v1beta1
kind: Instance
metadata: {name: orders, uid: u145, resourceVersion: "145", generation: 1}
spec: {writeConnectionSecretToRef: {namespace: depot, name: orders}}
status:
  conditions:
    - {type: Ready, status: "True", reason: Available, observedGeneration: 1}
    - {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 1}
---
apiVersion: v1
kind: Secret
metadata:
  name: orders
  namespace: depot
  uid: u154
  resourceVersion: "154"
  ownerReferences: [{apiVersion: rds.aws.upbound.io/v1beta1, kind: Instance, name: orders, uid: u145, controller: true}]
data: {password: b25l}
type: connection.crossplane.io/v1alpha1
---
apiVersion: rds.aws.upbound.io/v1beta1
kind: Instance
metadata: {name: billing, uid: u146, resourceVersion: "146", generation: 1}
spec: {writeConnectionSecretToRef: {namespace: depot, name: billing}}
status:
  conditions:
    - {type: Ready, status: "True", reason: Available, observedGeneration: 1}
    - type: Synced
      status: "False"
      reason: ReconcileError
      message: "observe failed: AccessDenied"
      observedGeneration: 1
---
apiVersion: v1
kind: Secret
metadata:
  name: billing
  namespace: depot
  uid: u155
  resourceVersion: "155"
  ownerReferences:
    - {apiVersion: rds.aws.upbound.io/v1beta1, kind: Instance, name: billing, uid: u146, controller: true}
data: {password: b25l}
type: connection.crossplane.io/v1alpha1
---
apiVersion: rds.aws.upbound.io/v1beta1
kind: Instance
metadata: {name: stock, uid: u147, resourceVersion: "147", generation: 5}
spec: {writeConnectionSecretToRef: {namespace: depot, name: stock}}
status:
  conditions:
    - {type: Ready, status: "True", reason: Available, observedGeneration: 4}
    - {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 4}
---
apiVersion: v1
kind: Secret
metadata:
  name: stock
  namespace: depot
  uid: u156
  resourceVersion: "156"
  ownerReferences: [{apiVersion: rds.aws.upbound.io/v1beta1, kind: Instance, name: stock, uid: u147, controller: true}]
data: {password: b25l}
type: connection.crossplane.io/v1alpha1
---
apiVersion: v1
kind: Secret
metadata:
  name: deleted
  namespace: depot
  uid: u157
  resourceVersion: "157"
  ownerReferences:
    - {apiVersion: rds.aws.upbound.io/v1beta1, kind: Instance, name: deleted, uid: u148, controller: true}
data: {password: b25l}
type: connection.crossplane.io/v1alpha1
---
# Its owner is of a kind that was not dumped.
apiVersion: v1
kind: ConfigMap
metadata:
  name: jobs
  namespace: depot
  uid: u158
  resourceVersion: "158"
  ownerReferences: [{apiVersion: example.org/v1, kind: Queue, name: jobs, uid: u149, controller: true}]
data: {url: amqp}
---
# An owner of one of Kubernetes' own kinds is no source.
apiVersion: v1
kind: Secret
metadata:
  name: web
  namespace: shop
  uid: u159
  resourceVersion: "159"
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: u150, controller: true}]
data: {password: b25l}
