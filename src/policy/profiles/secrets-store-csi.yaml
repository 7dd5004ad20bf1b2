resources: [secrets]
ownKeys: [secrets-store.csi.k8s.io/*]
markers: [secrets-store.csi.k8s.io/managed]
locators:
  # The Secret's owners are those of the Pods that mount the class, and nothing on it names the class.
  - by: agent
    when: [{label: secrets-store.csi.k8s.io/managed}]
customResources:
  # It has no status. A failure is only an Event on the Pod.
  - resource: secretproviderclasses.secrets-store.csi.x-k8s.io
    writes:
      - for: {each: ["spec.secretObjects[*]"]}
        name: "{.secretName}"
        onDemandOf: secretproviderclasspodstatuses.secrets-store.csi.x-k8s.io
    # Each provider has a format of its own, as YAML inside a string.
    reads:
      - for: {when: [{path: spec.provider, is: [vault, openbao]}]}
        store: "{spec.provider}"
        key: "{spec.parameters.objects}"
        keyPattern: 'secretPath"?:\s*["'']?([^\s"'',}]+)'
      - for: {when: [{path: spec.provider, is: [aws]}]}
        store: aws
        key: "{spec.parameters.objects}"
        keyPattern: &named 'objectName"?:\s*["'']?([^\s"'',}]+)'
      - for: {when: [{path: spec.provider, is: [azure]}]}
        store: azure {spec.parameters.keyvaultName}
        key: "{spec.parameters.objects}"
        keyPattern: *named
      - for: {when: [{path: spec.provider, is: [gcp, gke]}]}
        store: "{spec.provider}"
        key: "{spec.parameters.secrets}"
        keyPattern: 'resourceName"?:\s*["'']?([^\s"'',}]+?)/versions/'
      - for: {when: [{path: spec.provider, isNot: [vault, openbao, aws, azure, gcp, gke]}]}
        store: "{spec.provider}"
        search: {}
  - resource: secretproviderclasspodstatuses.secrets-store.csi.x-k8s.io
    demands: "{status.secretProviderClassName}"
images: [csi-secrets-store/driver, secrets-store/driver]
