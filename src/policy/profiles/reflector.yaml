resources: [secrets, configmaps]
ownKeys: [reflector.v1.k8s.emberstack.com/*]
locators:
  - by: reference
    namespace: {annotation: reflector.v1.k8s.emberstack.com/reflects, part: namespace}
    name: {annotation: reflector.v1.k8s.emberstack.com/reflects, part: name}
    version: {annotation: reflector.v1.k8s.emberstack.com/reflected-version}
    permits:
      - ifTrue: {annotation: reflector.v1.k8s.emberstack.com/reflection-allowed}
        namespaces: [{annotation: reflector.v1.k8s.emberstack.com/reflection-allowed-namespaces}]
        selector: {annotation: reflector.v1.k8s.emberstack.com/reflection-allowed-namespaces-selector}
        allIfUnset: true
content: [data, binaryData]
images: [kubernetes-reflector]
