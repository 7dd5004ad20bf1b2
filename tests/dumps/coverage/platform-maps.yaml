apiVersion: v1
items:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: x
    namespace: platform
    resourceVersion: '105'
    uid: uid-105
kind: List
