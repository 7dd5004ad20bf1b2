apiVersion: v1
data:
  password: b25l
kind: Secret
metadata:
  annotations:
    replicator.v1.mittwald.de/replicated-from-version: '10'
    replicator.v1.mittwald.de/replicated-keys: password
  name: db
  namespace: team-a
  resourceVersion: '112'
  uid: uid-112
