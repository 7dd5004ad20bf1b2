apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: platform}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
  - apiVersion: v1
    kind: Secret
    metadata:
      namespace: platform
      name: tls
      uid: source
      resourceVersion: "10"
      labels: {app: tls, konghq.com/credential: mtls-auth}
      annotations: {replicator.v1.mittwald.de/replicate-to: team-a}
    data: {key: b25l}
  - apiVersion: v1
    kind: Secret
    metadata:
      namespace: team-a
      name: tls
      uid: copy
      resourceVersion: "20"
      annotations: {replicator.v1.mittwald.de/replicated-from-version: "10"}
    data: {key: b25l}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: team-a, name: settings}
    data: {"\u009b31m": "certificate: tls"}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: team-a, name: proxy}
    spec: {containers: [{name: tls, image: tls, args: [--cert-secret=tls]}]}
    status: {phase: Running}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {namespace: team-a, name: web, labels: {app: tls}}
    spec: {tls: [{secretName: tls}]}
  - {apiVersion: example.org/v1, kind: Route, metadata: {namespace: team-a, name: route-1}, spec: {termination: tls}}
  - {apiVersion: example.org/v1, kind: Route, metadata: {namespace: team-a, name: route-2}, spec: {termination: tls}}
  - {apiVersion: example.org/v1, kind: Route, metadata: {namespace: team-a, name: route-3}, spec: {termination: tls}}
  - {apiVersion: example.org/v1, kind: Route, metadata: {namespace: team-a, name: route-4}, spec: {termination: tls}}
  - {apiVersion: example.org/v1, kind: Route, metadata: {namespace: team-a, name: route-5}, spec: {termination: tls}}
