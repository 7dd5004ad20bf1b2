resources: [secrets]
ownKeys: [reconcile.external-secrets.io/*]
locators:
  - by: owner
    resource: externalsecrets.external-secrets.io
  # Under the other creation policies no marker names the ExternalSecret. The commands find it from the other end.
  - by: agent
    when: [{label: reconcile.external-secrets.io/managed}]
templatePaths: [spec.target.template.metadata]
customResources:
  - resource: externalsecrets.external-secrets.io
    status: &status
      observedGeneration: status.syncedResourceVersion
      syncedAt: status.refreshTime
    forceSync:
      annotation: force-sync
      unless: [{path: spec.refreshPolicy, is: [CreatedOnce]}, {path: spec.refreshInterval, is: ["0", 0s, 0m, 0h]}]
    fieldManager: externalsecrets.external-secrets.io/{metadata.name}
    writes:
      - for: {when: [{path: spec.target.manifest.kind, is: ["", Secret]}]}
        name: "{spec.target.name|metadata.name}"
        idleIf: &idle [{path: spec.target.creationPolicy, is: [None]}]
        sharedIf: &merges [{path: spec.target.creationPolicy, is: [Merge, CreateOrMerge]}]
        frozenIf: &frozen
          - {path: spec.target.immutable, is: ["true"]}
          - {path: "status.conditions[*].message", is: [secret retained due to DeletionPolicy=Retain]}
      - for: {when: [{path: spec.target.manifest.kind, is: [ConfigMap]}]}
        resource: configmaps
        name: "{spec.target.name|metadata.name}"
        idleIf: *idle
        sharedIf: *merges
        frozenIf: *frozen
    reads:
      - for: {each: ["spec.data[*]"], unless: &generated [{path: .sourceRef.generatorRef}]}
        storeRef: &store [.sourceRef.storeRef, spec.secretStoreRef]
        key: "{.remoteRef.key}"
        pinnedIf: [{path: .remoteRef.version, isNot: &newest ["", latest, AWSCURRENT]}]
        dataKeys: {from: "{.remoteRef.property}", to: "{.secretKey}"}
      - for: {each: ["spec.dataFrom[*]"], unless: *generated}
        storeRef: *store
        key: "{.extract.key}"
        pinnedIf: [{path: .extract.version, isNot: *newest}]
        dataKeys: {from: "{.extract.property}"}
      - for: {each: ["spec.dataFrom[*]"], when: [{path: .find}], unless: *generated}
        storeRef: *store
        search: {under: "{.find.path}", pattern: "{.find.name.regexp}", labels: .find.tags}
      - for: {each: ["spec.target.template.templateFrom[*].secret"]}
        resource: secrets
        namespace: "{metadata.namespace}"
        key: "{.name}"
      - for: {each: ["spec.target.template.templateFrom[*].configMap"]}
        resource: configmaps
        namespace: "{metadata.namespace}"
        key: "{.name}"
  - resource: pushsecrets.external-secrets.io
    status: *status
    forceSync: {annotation: force-sync}
    reads:
      - {resource: secrets, namespace: "{metadata.namespace}", key: "{spec.selector.secret.name}"}
      - for: {when: [{path: spec.selector.secret.selector}]}
        resource: secrets
        namespace: "{metadata.namespace}"
        search: {labels: spec.selector.secret.selector}
    pushes:
      - for: {each: ["spec.data[*]"]}
        storeRef: ["spec.secretStoreRefs[*]"]
        namespace: "{.metadata.spec.remoteNamespace}"
        key: "{.match.remoteRef.remoteKey}"
        pinnedIf: &once [{path: spec.updatePolicy, is: [IfNotExists]}]
        dataKeys: {from: "{.match.secretKey}", to: "{.match.remoteRef.property}"}
      - for: {each: ["spec.dataTo[*]"]}
        storeRef: [.storeRef]
        key: "{.remoteKey}"
        pinnedIf: *once
      # Each data key of the Secret becomes a key in the store.
      - for: {each: ["spec.dataTo[*]"], unless: [{path: .remoteKey}]}
        storeRef: [.storeRef]
        search: {}
        pinnedIf: *once
  - resource: clusterpushsecrets.external-secrets.io
    status:
      failedNamespaces: "status.failedNamespaces[*].namespace"
    writes:
      - resource: pushsecrets.external-secrets.io
        name: "{spec.pushSecretName|metadata.name}"
        namespaceSelectors: ["spec.namespaceSelectors[*]"]
        spec: spec.pushSecretSpec
images: [external-secrets]
