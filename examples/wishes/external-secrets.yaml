# An ExternalSecret with a template, and with an annotation that is meant for its Secret.
apiVersion: v1
kind: Namespace
metadata: {name: platform}
---
apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: example, namespace: platform}
spec:
  provider:
    fake:
      data: [{key: db, value: example}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: db
  namespace: platform
  annotations:
    replicator.v1.mittwald.de/replicate-to: team-a
spec:
  secretStoreRef: {name: example}
  target:
    template:
      metadata:
        labels: {team: payments}
  data:
    - {secretKey: password, remoteRef: {key: db}}
