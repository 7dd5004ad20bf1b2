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
customResources:
  # SecretSynced can stay False after a recovery, so it does not count.
  - resource: vaultstaticsecrets.secrets.hashicorp.com
    status: &status
      conditions: [Ready, Healthy]
      observedGeneration: status.lastGeneration
    forceSync: &resync {annotation: vso.hashicorp.com/resync}
    writes: &writes
      - name: "{spec.destination.name}"
        markerlessIf: [{path: spec.destination.create, isNot: ["true"]}]
    reads:
      - store: Vault mount {spec.mount}
        mount: "{spec.mount}"
        key: "{spec.path}"
        pinnedIf: [{path: spec.version, isNot: ["", "0"]}]
  - resource: vaultdynamicsecrets.secrets.hashicorp.com
    status: *status
    forceSync: *resync
    writes: *writes
    reads:
      - {store: "Vault mount {spec.mount}", mount: "{spec.mount}", key: "{spec.path}"}
  - resource: vaultpkisecrets.secrets.hashicorp.com
    status:
      conditions: [Ready, Healthy]
      observedGeneration: status.lastGeneration
      expiresAt: status.expiration
    forceSync: *resync
    writes: *writes
    reads:
      - {store: "Vault mount {spec.mount}", mount: "{spec.mount}", key: "issue/{spec.role}"}
images: [vault-secrets-operator]
