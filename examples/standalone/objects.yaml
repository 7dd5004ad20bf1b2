apiVersion: v1
kind: Secret
metadata:
  name: registry
  namespace: platform
  uid: e194d885-544f-440c-9df5-c5519aeee3fd
  resourceVersion: "211"
  annotations:
    replicator.v1.mittwald.de/replicate-to: team-.*
