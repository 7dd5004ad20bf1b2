# The known ways to refer to a Secret or a ConfigMap. `Field` in fields.rs says how to read an entry.
# The search by name finds any other field that holds the whole name, so such a field needs no entry.

# Where each kind keeps a Pod's spec.
podSpecs:
  pods: spec
  podtemplates: template.spec
  replicationcontrollers: spec.template.spec
  daemonsets.apps: spec.template.spec
  deployments.apps: spec.template.spec
  replicasets.apps: spec.template.spec
  statefulsets.apps: spec.template.spec
  jobs.batch: spec.template.spec
  cronjobs.batch: spec.jobTemplate.spec.template.spec
  rollouts.argoproj.io: spec.template.spec
  deploymentconfigs.apps.openshift.io: spec.template.spec

inContainer:
  - {to: secrets, at: "env[*].valueFrom.secretKeyRef"}
  - {to: secrets, at: "envFrom[*].secretRef"}
  - {to: configmaps, at: "env[*].valueFrom.configMapKeyRef"}
  - {to: configmaps, at: "envFrom[*].configMapRef"}

# A container's program reads these itself, as kiwigrid's k8s-sidecar does for Grafana.
forProgram:
  - {at: "env[*]", when: {name: LABEL}, name: value, as: labelKey, anyNamespace: true}

# Volumes whose files are the object's content.
inVolume:
  - {to: secrets, at: secret, name: secretName}
  - {to: secrets, at: "projected.sources[*].secret"}
  - {to: configmaps, at: configMap}
  - {to: configmaps, at: "projected.sources[*].configMap"}

# The kubelet reads these each time that it needs them.
inPodSpec:
  - {to: secrets, at: "imagePullSecrets[*]"}
  - {to: secrets, at: "volumes[*].azureFile", name: secretName}
  - {to: secrets, at: "volumes[*].cephfs.secretRef"}
  - {to: secrets, at: "volumes[*].cinder.secretRef"}
  - {to: secrets, at: "volumes[*].csi.nodePublishSecretRef"}
  - {to: secrets, at: "volumes[*].flexVolume.secretRef"}
  - {to: secrets, at: "volumes[*].iscsi.secretRef"}
  - {to: secrets, at: "volumes[*].rbd.secretRef"}
  - {to: secrets, at: "volumes[*].scaleIO.secretRef"}
  - {to: secrets, at: "volumes[*].storageos.secretRef"}

# On a workload, and on the template of its Pods.
inMetadata:
  - {to: secrets, at: annotations, name: secret.reloader.stakater.com/reload, as: patterns}
  - {to: configmaps, at: annotations, name: configmap.reloader.stakater.com/reload, as: patterns}
  - {to: secrets, at: annotations, name: wave.pusher.com/extra-secrets}
  - {to: configmaps, at: annotations, name: wave.pusher.com/extra-configmaps}

# In any kind, these words say what a label selector is for: `secretSelector`, `secret.selector`, or a
# `selector` beside `kind: Secret`.
selectors:
  secrets: [secret, secrets, secretRef, secretRefs]
  configmaps: [configMap, configMaps, configMapRef, configMapRefs]

# These tools read whatever has one of their labels.
labels:
  Argo CD: [argocd.argoproj.io/secret-type, app.kubernetes.io/part-of=argocd]
  Grafana: [grafana_dashboard, grafana_datasource, grafana_alert]
  Istio: [istio/multiCluster]
  Jenkins: [jenkins.io/credentials-type]
  Kong: [konghq.com/credential]

otherKinds:
  - from: [serviceaccounts]
    fields:
      - {to: secrets, at: "secrets[*]"}
      - {to: secrets, at: "imagePullSecrets[*]"}

  - from: [roles.rbac.authorization.k8s.io, clusterroles.rbac.authorization.k8s.io]
    fields:
      - {to: secrets, at: "rules[*]", when: {resources: secrets}, name: resourceNames}
      - {to: configmaps, at: "rules[*]", when: {resources: configmaps}, name: resourceNames}
      - {at: "rules[*]", when: {resources: "*"}, name: resourceNames}

  # The kind of the parameters is stated in the policy, so these may mean either.
  - from:
      - validatingadmissionpolicybindings.admissionregistration.k8s.io
      - mutatingadmissionpolicybindings.admissionregistration.k8s.io
    fields:
      - {at: spec.paramRef, name: name, namespace: namespace}
      - {at: spec.paramRef, name: selector, namespace: namespace, as: selector}

  - from: [ingresses.networking.k8s.io]
    fields:
      - {to: secrets, at: "spec.tls[*]", name: secretName}
      - {to: secrets, at: metadata.annotations, name: nginx.ingress.kubernetes.io/auth-secret}
      - {to: secrets, at: metadata.annotations, name: nginx.ingress.kubernetes.io/auth-tls-secret}
      - {to: secrets, at: metadata.annotations, name: nginx.ingress.kubernetes.io/proxy-ssl-secret}

  - from: [persistentvolumes]
    fields:
      - {to: secrets, at: spec.csi.controllerExpandSecretRef}
      - {to: secrets, at: spec.csi.controllerPublishSecretRef}
      - {to: secrets, at: spec.csi.nodeExpandSecretRef}
      - {to: secrets, at: spec.csi.nodePublishSecretRef}
      - {to: secrets, at: spec.csi.nodeStageSecretRef}
      - {to: secrets, at: spec.azureFile, name: secretName, namespace: secretNamespace}
      - {to: secrets, at: spec.cephfs.secretRef}
      - {to: secrets, at: spec.cinder.secretRef}
      - {to: secrets, at: spec.flexVolume.secretRef}
      - {to: secrets, at: spec.iscsi.secretRef}
      - {to: secrets, at: spec.rbd.secretRef}
      - {to: secrets, at: spec.scaleIO.secretRef}
      - {to: secrets, at: spec.storageos.secretRef}
      - {to: secrets, at: spec.csi.volumeAttributes, name: secretName, namespace: secretNamespace}
      - {to: secrets, at: metadata.annotations, name: "*-secret-name", namespace: "*-secret-namespace"}

  - from:
      - storageclasses.storage.k8s.io
      - volumesnapshotclasses.snapshot.storage.k8s.io
      - volumegroupsnapshotclasses.groupsnapshot.storage.k8s.io
    fields:
      - {to: secrets, at: parameters, name: "*-secret-name", namespace: "*-secret-namespace", as: template}
      - {to: secrets, at: parameters, name: "*SecretName", namespace: "*SecretNamespace", as: template}
      - {to: secrets, at: parameters, name: secretName, namespace: secretNamespace, as: template}

  - from:
      - gateways.gateway.networking.k8s.io
      - listenersets.gateway.networking.k8s.io
      - xlistenersets.gateway.networking.x-k8s.io
    fields:
      - {to: secrets, at: "spec.listeners[*].tls.certificateRefs[*]", suffix: -cacert}
      - {to: secrets, at: spec.tls.backend.clientCertificateRef}
      - {to: secrets, at: spec.backendTLS.clientCertificateRef}
      - {at: "spec.listeners[*].tls.frontendValidation.caCertificateRefs[*]"}
      - {at: "spec.tls.frontend.default.validation.caCertificateRefs[*]"}
      - {at: "spec.tls.frontend.perPort[*].tls.validation.caCertificateRefs[*]"}
      - {at: spec.infrastructure.parametersRef}

  - from: [gatewayclasses.gateway.networking.k8s.io]
    fields:
      - {at: spec.parametersRef}

  - from: [backendtlspolicies.gateway.networking.k8s.io]
    fields:
      - {at: "spec.validation.caCertificateRefs[*]"}

  # Istio looks in the namespace of the proxy's Pods, which these do not name. It takes a CA from NAME-cacert.
  - from: [gateways.networking.istio.io]
    fields:
      - {to: secrets, at: "spec.servers[*].tls", name: credentialName, anyNamespace: true, suffix: -cacert}
      - {to: secrets, at: "spec.servers[*].tls", name: caCertCredentialName, anyNamespace: true}
      - {to: secrets, at: "spec.servers[*].tls", name: credentialNames, anyNamespace: true, suffix: -cacert}

  - from: [destinationrules.networking.istio.io]
    fields:
      - {to: secrets, at: spec.trafficPolicy.tls, name: credentialName, anyNamespace: true, suffix: -cacert}
      - to: secrets
        at: spec.trafficPolicy.portLevelSettings[*].tls
        name: credentialName
        anyNamespace: true
        suffix: -cacert
      - to: secrets
        at: spec.subsets[*].trafficPolicy.tls
        name: credentialName
        anyNamespace: true
        suffix: -cacert
      - to: secrets
        at: spec.subsets[*].trafficPolicy.portLevelSettings[*].tls
        name: credentialName
        anyNamespace: true
        suffix: -cacert

  - from: [clustersecrets.clustersecret.io]
    fields:
      - {to: secrets, at: data.valueFrom.secretKeyRef}

  - from: [clusterpolicies.kyverno.io, policies.kyverno.io]
    fields:
      - {at: "spec.rules[*].generate.cloneList", name: selector, namespace: namespace, as: selector, allIfUnset: true}
      - at: spec.rules[*].generate.foreach[*].cloneList
        name: selector
        namespace: namespace
        as: selector
        allIfUnset: true

  - from:
      - addonproviders.operator.cluster.x-k8s.io
      - bootstrapproviders.operator.cluster.x-k8s.io
      - controlplaneproviders.operator.cluster.x-k8s.io
      - coreproviders.operator.cluster.x-k8s.io
      - infrastructureproviders.operator.cluster.x-k8s.io
      - ipamproviders.operator.cluster.x-k8s.io
      - runtimeextensionproviders.operator.cluster.x-k8s.io
    fields:
      - {to: configmaps, at: spec.fetchConfig, name: selector, as: selector}

  # Flux puts back what is in an inventory.
  - from:
      - kustomizations.kustomize.toolkit.fluxcd.io
      - helmreleases.helm.toolkit.fluxcd.io
      - resourcesets.fluxcd.controlplane.io
    fields:
      - {at: "status.inventory.entries[*]", name: id, as: inventoryId}
