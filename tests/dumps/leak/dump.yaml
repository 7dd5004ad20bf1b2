{apiVersion: v1, kind: Namespace, metadata: {name: platform}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: platform
  uid: u1
  resourceVersion: "1"
  annotations: {replicator.v1.mittwald.de/replicate-to: shop}
data: {password: czNjcjN0L3BAc3MmMQ==, username: c2hvcC1iYWNrZW5k, port: NTQzMg==}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: shop
  uid: u2
  resourceVersion: "2"
  annotations: {replicator.v1.mittwald.de/replicated-from-version: "1", replicator.v1.mittwald.de/replicated-at: "2026-03-01T08:00:00Z"}
data: {password: czNjcjN0L3BAc3MmMQ==, username: c2hvcC1iYWNrZW5k, port: NTQzMg==}
---
# Saved by hand, with a line break.
apiVersion: v1
kind: Secret
metadata:
  name: mine
  namespace: shop
  uid: u3
  resourceVersion: "3"
data: {pass: czNjcjN0L3BAc3MmMQo=}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
  uid: u4
  resourceVersion: "4"
data: {url: "postgres://app:s3cr3t%2Fp%40ss%261@db/shop"}
---
apiVersion: v1
kind: Secret
metadata:
  name: registry
  namespace: shop
  uid: u5
  resourceVersion: "5"
data: {.dockerconfigjson: eyJhdXRocyI6eyJyLmV4YW1wbGUiOnsiYXV0aCI6ImNtOWliM1E2Y3pOamNqTjBMM0JBYzNNbU1RPT0ifX19}
---
# Its data is new.
apiVersion: v1
kind: Secret
metadata:
  name: applied
  namespace: shop
  uid: u6
  resourceVersion: "6"
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"kind":"Secret","stringData":{"password":"s3cr3t/p@ss\u00261"}}'
data: {password: bjN3LXBAc3N3b3Jk}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: by-kapp
  namespace: shop
  uid: u7
  resourceVersion: "7"
  annotations:
    kapp.k14s.io/original: '{"data":{"password":"czNjcjN0L3BAc3MmMQ=="}}'
---
apiVersion: v1
kind: Secret
metadata:
  name: sh.helm.release.v1.shop.v1
  namespace: shop
  uid: u8
  resourceVersion: "8"
  labels: {owner: helm, name: shop, status: superseded, version: "1"}
data: {release: SDRzSUFBQUFBQUFDQTZ0V3lrdk1UVld5VWlyT3lDOVEwbEZLenM5THkweFhzcXBXS2tnc0xpN1BMMG9CeVJrbkZ4bVg2QmM0RkJmSGxCb1lHSmtaS3RYV0FnQWNRQ2h0T2dBQUFBPT0=}
---
apiVersion: v1
kind: Secret
metadata:
  name: sh.helm.release.v1.shop.v2
  namespace: shop
  uid: u9
  resourceVersion: "9"
  labels: {owner: helm, name: shop, status: superseded, version: "2"}
data: {release: SDRzSUFBQUFBQUFDQTZ0V3lrdk1UVld5VWlyT3lDOVEwbEZLenM5THkweFhzcXBXS2tnc0xpN1BMMG9CeXVVWmwrc1dPRUM1dGJVQS8rUVVLalFBQUFBPQ==}
---
apiVersion: v1
kind: Secret
metadata:
  name: sh.helm.release.v1.shop.v3
  namespace: shop
  uid: u10
  resourceVersion: "10"
  labels: {owner: helm, name: shop, status: deployed, version: "3"}
data: {release: SDRzSUFBQUFBQUFDQTZ0V3lrdk1UVld5VWlyT3lDOVEwbEZLenM5THkweFhzcXBXS2tnc0xpN1BMMG9CeVJrbkZ4bVg2QmM0RkJmSGxCb1lHSmtaS3RYV0FnQWNRQ2h0T2dBQUFBPT0=}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  uid: u11
  resourceVersion: "11"
spec: {template: {spec: {containers: [{name: app, args: ["--password=s3cr3t/p@ss&1"]}]}}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: web-1
  namespace: shop
  uid: u12
  resourceVersion: "12"
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: u11, controller: true}]
spec: {replicas: 0, template: {spec: {containers: [{name: app, env: [{name: PASSWORD, value: "s3cr3t/p@ss&1"}]}]}}}
---
apiVersion: example.org/v1
kind: Database
metadata:
  name: orders
  namespace: shop
  uid: u13
  resourceVersion: "13"
spec: {users: [{password: "s3cr3t/p@ss&1"}]}
---
# A decoy, which differs in its last bit.
apiVersion: v1
kind: Secret
metadata:
  name: decoy
  namespace: shop
  uid: u14
  resourceVersion: "14"
data: {password: czNjcjN0L3BAc3MmMA==}
