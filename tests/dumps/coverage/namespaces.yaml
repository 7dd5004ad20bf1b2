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
kind: List
