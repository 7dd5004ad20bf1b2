resources: [secrets, configmaps]
ownKeys: [secrets.infisical.com/*]
locators:
  - by: owner
    resource: infisicalsecrets.secrets.infisical.com
  # By default nothing on the copy names its source, which may be in another namespace.
  - by: agent
    when: [{annotation: secrets.infisical.com/version}]
customResources:
  - resource: infisicalsecrets.secrets.infisical.com
    status:
      conditions: [secrets.infisical.com/ReadyToSyncSecrets]
      failed: [{type: secrets.infisical.com/LoadedInfisicalToken, status: "False"}]
    writes:
      - for: {each: ["spec.managedKubeSecretReferences[*]", spec.managedSecretReference]}
        name: "{.secretName}"
        namespace: "{.secretNamespace}"
      - for: {each: ["spec.managedKubeConfigMapReferences[*]"]}
        resource: configmaps
        name: "{.configMapName}"
        namespace: "{.configMapNamespace}"
    reads:
      - for:
          each:
            - spec.authentication.universalAuth.secretsScope
            - spec.authentication.kubernetesAuth.secretsScope
            - spec.authentication.awsIamAuth.secretsScope
            - spec.authentication.azureAuth.secretsScope
            - spec.authentication.gcpIdTokenAuth.secretsScope
            - spec.authentication.gcpIamAuth.secretsScope
            - spec.authentication.ldapAuth.secretsScope
        store: Infisical project {.projectSlug|.projectId}
        mount: "{.projectSlug|.projectId}"
        key: "{.envSlug}{.secretsPath}"
        folder: true
      # The token implies the project.
      - for: {each: [spec.authentication.serviceToken.secretsScope]}
        store: Infisical
        key: "{.envSlug}{.secretsPath}"
        folder: true
      - for: {each: [spec.authentication.serviceAccount]}
        store: Infisical project {.projectId}
        key: "{.environmentName}"
        folder: true
      - for: {when: [{path: spec.tokenSecretReference.secretName}]}
        store: Infisical
        search: {}
  - resource: infisicalstaticsecrets.secrets.infisical.com
    status:
      conditions: [secrets.infisical.com/LastReconcileStatus]
    writes:
      - for: {each: ["spec.targets[*]"], when: [{path: .kind, is: [Secret]}]}
        name: "{.name}"
        namespace: "{.namespace}"
      - for: {each: ["spec.targets[*]"], when: [{path: .kind, is: [ConfigMap]}]}
        resource: configmaps
        name: "{.name}"
        namespace: "{.namespace}"
    reads:
      - for: {each: ["spec.sources[*]"]}
        store: Infisical project {.projectSlug|.projectId}
        mount: "{.projectSlug|.projectId}"
        key: "{.environmentSlug}{.secretPath}"
        folder: true
  - resource: infisicaldynamicsecrets.secrets.infisical.com
    status:
      conditions: [secrets.infisical.com/Reconcile]
      expiresAt: status.lease.expiresAt
    writes:
      - name: "{spec.managedSecretReference.secretName}"
        namespace: "{spec.managedSecretReference.secretNamespace}"
    reads:
      - for: {each: [spec.dynamicSecret]}
        store: Infisical project {.projectSlug|.projectId}
        mount: "{.projectSlug|.projectId}"
        key: "{.environmentSlug}{.secretsPath}/{.secretName}"
  - resource: infisicalpushsecrets.secrets.infisical.com
    status:
      # On this kind, Reconcile is True after an error.
      conditions: []
      failed:
        - {type: secrets.infisical.com/Reconcile, status: "True"}
        - {type: secrets.infisical.com/Authenticated, status: "False"}
    reads:
      - {resource: secrets, namespace: "{spec.push.secret.secretNamespace}", key: "{spec.push.secret.secretName}"}
    pushes:
      - for: {each: [spec.destination]}
        store: Infisical project {.projectSlug|.projectId}
        mount: "{.projectSlug|.projectId}"
        key: "{.environmentSlug}{.secretsPath}"
        folder: true
images: [infisical/kubernetes-operator]
