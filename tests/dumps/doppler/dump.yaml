---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: depot, labels: {tier: app}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: doppler}}
---
apiVersion: secrets.doppler.com/v1alpha1
kind: DopplerSecret
metadata: {name: shop, namespace: doppler, uid: u205, resourceVersion: "205", generation: 1}
spec: {managedSecret: {name: env, namespace: shop}, project: shop, config: prd}
status: {conditions: [{type: secrets.doppler.com/SecretSyncReady, status: "True", reason: OK}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: env
  namespace: shop
  uid: u206
  resourceVersion: "206"
  labels: {secrets.doppler.com/subtype: dopplerSecret}
  annotations: {secrets.doppler.com/managed-by: doppler/shop}
data: {password: b25l}
---
# Its DopplerSecret now names another.
apiVersion: v1
kind: Secret
metadata:
  name: former
  namespace: shop
  uid: u207
  resourceVersion: "207"
  labels: {secrets.doppler.com/subtype: dopplerSecret}
  annotations: {secrets.doppler.com/managed-by: doppler/shop}
  managedFields: [{manager: manager, fieldsV1: {f:data: {f:password: {}}}}]
data: {password: b25l}
---
# Someone saved it from shop/env.
apiVersion: v1
kind: Secret
metadata:
  name: saved
  namespace: depot
  uid: u212
  resourceVersion: "212"
  labels: {secrets.doppler.com/subtype: dopplerSecret}
  annotations: {secrets.doppler.com/managed-by: doppler/shop}
  managedFields: [{manager: kubectl-create, fieldsV1: {f:data: {f:password: {}}}}]
data: {password: b25l}
---
# Its token implies the project.
apiVersion: secrets.doppler.com/v1alpha1
kind: DopplerSecret
metadata: {name: env, namespace: depot, uid: u208, resourceVersion: "208", generation: 1}
spec: {managedSecret: {name: env}}
status:
  conditions:
    - type: secrets.doppler.com/SecretSyncReady
      status: "False"
      reason: Error
      message: "Secret update failed: Invalid Auth token"
---
apiVersion: v1
kind: Secret
metadata:
  name: env
  namespace: depot
  uid: u209
  resourceVersion: "209"
  labels: {secrets.doppler.com/subtype: dopplerSecret}
  annotations: {secrets.doppler.com/managed-by: depot/env}
data: {password: b25l}
---
apiVersion: secrets.doppler.com/v1alpha1
kind: DopplerSecret
metadata: {name: absent, namespace: depot, uid: u210, resourceVersion: "210", generation: 1}
spec: {managedSecret: {name: absent}, project: depot, config: prd}
status: {conditions: [{type: secrets.doppler.com/SecretSyncReady, status: "True", reason: OK}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: left
  namespace: depot
  uid: u211
  resourceVersion: "211"
  labels: {secrets.doppler.com/subtype: dopplerSecret}
  annotations: {secrets.doppler.com/managed-by: depot/left}
data: {password: b25l}
