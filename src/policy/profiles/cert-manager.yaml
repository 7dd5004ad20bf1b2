resources: [secrets]
ownKeys: [cert-manager.io/*, controller.cert-manager.io/*]
markers:
  - cert-manager.io/certificate-name
  - cert-manager.io/issuer-*
  - cert-manager.io/common-name
  - cert-manager.io/alt-names
  - cert-manager.io/*-sans
  - cert-manager.io/subject-*
  - cert-manager.io/next-private-key
  - controller.cert-manager.io/*
# It holds the key of a certificate that is still being issued.
notCopyIf: [{label: cert-manager.io/next-private-key}]
locators:
  # An owner reference is off by default.
  - by: reference
    resource: certificates.cert-manager.io
    scope: sameNamespace
    name: {annotation: cert-manager.io/certificate-name}
    copyNamePath: spec.secretName
fieldManagers: [cert-manager-certificates-issuing]
customResources:
  - resource: certificates.cert-manager.io
    status:
      # Ready stays True while a renewal fails, and can do so past notAfter.
      failed: [{type: Issuing, status: "False"}]
      busy: [{type: Issuing, status: "True"}]
      expiresAt: status.notAfter
    writes:
      - name: "{spec.secretName}"
images: [cert-manager-controller]
