resources: [secrets, configmaps]
ownKeys: [reflector.v1.k8s.emberstack.com/*]
markers:
  - reflector.v1.k8s.emberstack.com/reflects
  - reflector.v1.k8s.emberstack.com/reflected-*
  - reflector.v1.k8s.emberstack.com/auto-reflects
instructions:
  annotations:
    - reflector.v1.k8s.emberstack.com/reflects
    - reflector.v1.k8s.emberstack.com/reflection-allowed
    - reflector.v1.k8s.emberstack.com/reflection-allowed-namespaces
    - reflector.v1.k8s.emberstack.com/reflection-allowed-namespaces-selector
    - reflector.v1.k8s.emberstack.com/reflection-auto-enabled
    - reflector.v1.k8s.emberstack.com/reflection-auto-namespaces
    - reflector.v1.k8s.emberstack.com/reflection-auto-namespaces-selector
locators:
  - by: reference
    namespace: {annotation: reflector.v1.k8s.emberstack.com/reflects, part: namespace}
    name: {annotation: reflector.v1.k8s.emberstack.com/reflects, part: name}
    version: {annotation: reflector.v1.k8s.emberstack.com/reflected-version}
    push: {}
    permits:
      - ifTrue: {annotation: reflector.v1.k8s.emberstack.com/reflection-allowed}
        namespaces: [{annotation: reflector.v1.k8s.emberstack.com/reflection-allowed-namespaces}]
        selector: {annotation: reflector.v1.k8s.emberstack.com/reflection-allowed-namespaces-selector}
        allIfUnset: true
    narrows:
      - forCopiesWith: {annotation: reflector.v1.k8s.emberstack.com/auto-reflects}
        ifTrue: {annotation: reflector.v1.k8s.emberstack.com/reflection-auto-enabled}
        sameName: true
        namespaces: [{annotation: reflector.v1.k8s.emberstack.com/reflection-auto-namespaces}]
        selector: {annotation: reflector.v1.k8s.emberstack.com/reflection-auto-namespaces-selector}
        allIfUnset: true
dialect: {patterns: dotNet, selectors: lenient, truth: dotNet}
writtenAt: {annotation: reflector.v1.k8s.emberstack.com/reflected-at}
stub:
  unless: [{annotation: reflector.v1.k8s.emberstack.com/auto-reflects}]
content: [data, binaryData]
excludeNamespaces: {env: ES_Reflector__Watcher__ExcludedNamespaces}
images: [kubernetes-reflector]
