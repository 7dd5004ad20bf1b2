resources: [secrets]
locators:
  - by: owner
    resource: externalsecrets.kubernetes-client.io
templatePaths: [spec.template.metadata, secretDescriptor.template.metadata]
customResources:
  - resource: externalsecrets.kubernetes-client.io
    status:
      syncedIf: {path: status.status, is: [SUCCESS]}
    writes:
      - name: "{metadata.name}"
    reads:
      - for: {each: ["spec.data[*]"]}
        store: "{spec.backendType}"
        key: "{.key}"
        pinnedIf: [{path: .versionId}, {path: .version, isNot: ["", latest]}]
      - {for: {each: ["spec.data[*]"]}, store: "{spec.backendType}", key: "{.path}", folder: true}
      - {for: {each: ["spec.dataFrom[*]"]}, store: "{spec.backendType}", key: "{.}"}
      - for: {each: ["spec.dataFromWithOptions[*]"]}
        store: "{spec.backendType}"
        key: "{.key}"
        pinnedIf: [{path: .versionId}]
images: [kubernetes-external-secrets]
