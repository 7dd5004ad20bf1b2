resources: [secrets]
ownKeys: [secrets.doppler.com/*]
locators:
  - by: reference
    resource: dopplersecrets.secrets.doppler.com
    namespace: {annotation: secrets.doppler.com/managed-by, part: namespace}
    name: {annotation: secrets.doppler.com/managed-by, part: name}
  - by: agent
    when: [{label: secrets.doppler.com/subtype}]
    unless: [{annotation: secrets.doppler.com/managed-by}]
fieldManagers: [manager]
customResources:
  - resource: dopplersecrets.secrets.doppler.com
    status:
      conditions: [secrets.doppler.com/SecretSyncReady]
    writes:
      - name: "{spec.managedSecret.name}"
        namespace: "{spec.managedSecret.namespace}"
    reads:
      - {store: Doppler, key: "{spec.project}/{spec.config}", folder: true}
      # A service token implies the project and the config.
      - for: {when: [{path: spec.config, is: [""]}]}
        store: Doppler
        search: {}
      - for: {when: [{path: spec.config}, {path: spec.project, is: [""]}]}
        store: Doppler
        search: {}
images: [dopplerhq/kubernetes-operator]
