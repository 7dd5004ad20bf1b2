# kapp stores each new content of this Secret under a new name.
apiVersion: v1
kind: Secret
metadata:
  name: creds
  annotations:
    kapp.k14s.io/versioned: ""
stringData: {password: one}
