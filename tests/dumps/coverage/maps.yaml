apiVersion: v1
items:
- apiVersion: v1
  kind: Namespace
  metadata:
    name: platform
- apiVersion: v1
  kind: Namespace
  metadata:
    name: team-a
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: x
    namespace: platform
    resourceVersion: '106'
    uid: uid-106
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: x
    namespace: team-a
    resourceVersion: '107'
    uid: uid-107
kind: List
