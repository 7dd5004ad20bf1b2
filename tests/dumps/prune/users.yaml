{apiVersion: v1, kind: Pod, metadata: {namespace: team-a, name: idle}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: platform, name: idle}}
---
{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: root, uid: "1"}, spec: {ca: {secretName: ca}}}
