resources: [secrets]
ownKeys: [secrets.hashicorp.com/*, app.kubernetes.io/component, app.kubernetes.io/managed-by, app.kubernetes.io/name]
markers: [secrets.hashicorp.com/*]
locators:
  - by: owner
    owners: any
    resource: vaultstaticsecrets.secrets.hashicorp.com
    copyNamePath: spec.destination.name
  - by: owner
    owners: any
    resource: vaultdynamicsecrets.secrets.hashicorp.com
    copyNamePath: spec.destination.name
  - by: owner
    owners: any
    resource: vaultpkisecrets.secrets.hashicorp.com
    copyNamePath: spec.destination.name
finalizerWarning: >-
  finalizer.copies: to change a Secret's type the operator deletes and recreates it, which fails until our
  finalizer is released
images: [vault-secrets-operator]
