# A Secret that kubernetes-replicator pushes to team-a.
apiVersion: v1
kind: Namespace
metadata: {name: platform}
---
apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: platform
  annotations:
    replicator.v1.mittwald.de/replicate-to: team-a
stringData: {password: example}
