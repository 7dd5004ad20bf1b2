# From a test cluster, with its sealing key. A copy's name says what has happened to it.
apiVersion: v1
items:
- apiVersion: v1
  data:
    active: MTc5ODU2OTA3Nw==
    key-1798569077: 7k11tkC6WeiTH3YVDa9I2hTlZnaPg4LG7wHM6qbdRHDgNzTgCfJ2zam8FSSYdS0PcrgYhaTiVXl07gd17IvI2A==
    newest-format: Mg==
  kind: Secret
  metadata:
    creationTimestamp: '2026-12-29T18:31:18Z'
    name: kube-provenance-keys
    namespace: kube-provenance
    resourceVersion: '291'
    uid: b39b11e6-d97e-4f5a-8419-f42c4e6f57e2
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicate-to: team-a,team-debug,team-out
    creationTimestamp: '2026-12-29T18:31:18Z'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicate-to: {}
        f:type: {}
      manager: ureq
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: current
    namespace: platform
    resourceVersion: '310'
    uid: 677ca822-b5e4-40fb-a001-ea744a59b6a5
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicate-to: team-a
    creationTimestamp: '2026-12-29T18:31:18Z'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicate-to: {}
        f:type: {}
      manager: ureq
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: edited
    namespace: platform
    resourceVersion: '312'
    uid: 6f8891d5-55e7-477b-a570-54c0496420ca
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replication-allowed: 'true'
      replicator.v1.mittwald.de/replication-allowed-namespaces: team-a
    creationTimestamp: '2026-12-29T18:31:18Z'
    labels:
      only: metadata
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replication-allowed: {}
            f:replicator.v1.mittwald.de/replication-allowed-namespaces: {}
          f:labels:
            .: {}
            f:only: {}
        f:type: {}
      manager: ureq
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: lagging
    namespace: platform
    resourceVersion: '320'
    uid: 9d5fddd7-a4f5-45ae-b099-dd485948774a
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicate-to: team-a
    creationTimestamp: '2026-12-29T18:31:18Z'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicate-to: {}
        f:type: {}
      manager: ureq
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: recreated
    namespace: platform
    resourceVersion: '324'
    uid: 851c7337-5b33-4205-9335-703003b29100
  type: Opaque
- apiVersion: v1
  data:
    password: dHdv
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicate-to: team-a
    creationTimestamp: '2026-12-29T18:31:18Z'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicate-to: {}
        f:type: {}
      manager: ureq
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: stale
    namespace: platform
    resourceVersion: '328'
    uid: e0015045-fb2e-4369-9555-04b6c76f3a7e
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicate-to: nowhere
    creationTimestamp: '2026-12-29T18:31:18Z'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicate-to: {}
        f:type: {}
      manager: ureq
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: untargeted
    namespace: platform
    resourceVersion: '332'
    uid: f56e8b66-8ad7-466a-b058-192361ae5a7a
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/record: v2.1798569077.n.QLFBDzsAFRl3qv78KdEjmWXejmSHlyzu9_-kbTvYCVIF9X1fRTodoQMGKYbSOwikGmP2WTe4SMz7won3mNB3Bs4Y0eZzFaTH1GN042FXb7JhgMFqV5AJ_Ei58XEnyE94Ct6NbI5lciYc7j-IQ0iuwrkTwRbk73VQP4j9xgRLRDR0bLY4eZ88hn49D-sUPS4lWoBIdKKPJEEOpDK8NfRYsSCdHZD0U6GgKUS7rtpMvWGkJrAVo7_Msd8I2UiKolU87rMIFfX6kKCiKCh4ZOyad0BrcVNEdu9v-yGZrhphvLg
      replicator.v1.mittwald.de/replicated-from-version: '310'
      replicator.v1.mittwald.de/replicated-keys: password
    creationTimestamp: '2026-12-29T18:31:18Z'
    labels:
      case: current
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicated-from-version: {}
            f:replicator.v1.mittwald.de/replicated-keys: {}
          f:labels:
            .: {}
            f:case: {}
        f:type: {}
      manager: kubernetes-replicator
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: current
    namespace: team-a
    resourceVersion: '311'
    uid: a0db5627-dc62-4c4c-a40b-96fb0d7bdf08
  type: Opaque
- apiVersion: v1
  data:
    password: bWluZQ==
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/record: v2.1798569077.n.YbT3WXTOtkp3IsJsaU-qFyUJJVg1Akcqmhgqgd_7Jt_KHun_SEWRX8gjRdd91KtLmzUKldOs_ZPq9kM366BWSRDA3EqHyiFLy7EVtPTZyRKaEkIzCyv_2BNNR8Q_CLChUEcdsG-ijyQyir8MFi2agKmpiKNEfNJl-SCWnCl_ssAucDgo43eiSBXpRpCAVYAMBgJW9xmrgLgBDHdCosZJmqx673nWSkwLBjW_xRHHR2Z2BdHYzEajJf6eThgPI1_to5hHDGAwftemJDETlX8GwbT085SLU9eQn1s7G_dR6ww
      replicator.v1.mittwald.de/replicated-from-version: '312'
      replicator.v1.mittwald.de/replicated-keys: password
    creationTimestamp: '2026-12-29T18:31:18Z'
    labels:
      case: edited
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicated-from-version: {}
            f:replicator.v1.mittwald.de/replicated-keys: {}
          f:labels:
            .: {}
            f:case: {}
        f:type: {}
      manager: kubernetes-replicator
      operation: Update
      time: '2026-12-29T18:31:18Z'
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:password: {}
      manager: ureq
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: edited
    namespace: team-a
    resourceVersion: '314'
    uid: cde03eae-456e-467f-9a36-d72d5ab505bd
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/record: v2.1798569077.n.4bf6SqqCzL8Zz0005-X5b6D2GWSRNjkwVhrK8fwjL0ic8oa45irBkkfrDNbtrWysWuYK4v5C8KbwcP7gGnYvJUHbKNtrULDQyirqScWswXPH_YbAofbVlcHJAVK_tWl0-APAPqn1fJ3mRIopDsuQir7miYLKgqk3IHiiZOoyTQdrWQ_zZ1kYsHOI_ZMoo_ZB5X0VsO8-sHpY0aswMEUZX9UfqITdir3wg4sQK5utf2QVfT14QbZ2kX3cdF3Xr8rF3IUACyXQGTWlIGAEDHjAG08F1Qqsq7V2midA-5orS2Y
      replicator.v1.mittwald.de/replicated-from-version: '315'
      replicator.v1.mittwald.de/replicated-keys: password
    creationTimestamp: '2026-12-29T18:31:18Z'
    labels:
      case: orphaned
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicated-from-version: {}
            f:replicator.v1.mittwald.de/replicated-keys: {}
          f:labels:
            .: {}
            f:case: {}
        f:type: {}
      manager: kubernetes-replicator
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: orphaned
    namespace: team-a
    resourceVersion: '316'
    uid: 019ac7a2-08f9-4c8c-8288-a0513480fa0b
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/record: v2.1798569077.n.3atphESIa_l4LihXf-5_3IZ1AtnsgVP4F-T0xT7D6c7uUZpEEqdnT94Hc76ry_3mgNPhj_U0yCheiigeMTuQLCJ8eHSKTrsJeUkfHC1psUzBeRUlbrlJVk44k0MGPYKwkG_guHxv2XsAM38zg6QJTxLy07wh8h8_GMtExLdv1UEIrW15kQoWeV70LzRMWq0_nbXZvyngPxtHYziEV3IUU8Jq8EWjau9kHP4LTuDp5wauB-nl6XzTOyZ_nfJ-WI76CCOX7vPnyFdt2-_VIkYD_XwVszNUYB6m1xByRQe_w6Q
      replicator.v1.mittwald.de/replicate-from: platform/lagging
      replicator.v1.mittwald.de/replicated-at: '2026-12-29T18:31:18Z'
      replicator.v1.mittwald.de/replicated-from-version: '318'
      replicator.v1.mittwald.de/replicated-keys: password
    creationTimestamp: '2026-12-29T18:31:18Z'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicate-from: {}
            f:replicator.v1.mittwald.de/replicated-at: {}
            f:replicator.v1.mittwald.de/replicated-from-version: {}
            f:replicator.v1.mittwald.de/replicated-keys: {}
        f:type: {}
      manager: kubernetes-replicator
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: pulled
    namespace: team-a
    resourceVersion: '319'
    uid: 0e5d3eda-e7f1-4753-be09-f00c26ece8cc
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/record: v2.1798569077.n.pVVZ6yci4FmwOklvtVma40GZj1_HNKHpub-SfB0rI_XZhjMwiiKY4nH7gflG9JqOs3Ugm0skG1IQEZRHxj29GEGQY8jjeFrc0dYPZsxpuPoRJIhac7U-63LHtW33x4LZjZ7LRGcKvBqrXlVJ5LTAbZQD63QhKlJwpqZzx6ZAxQodEscc6V5bG6cAcOhcCvrhZ_dva6b-MYdtxGe6mX4syRrac8_mX5H97JWXt5zEc2SkvvCnCxzs9wad_ogxexX-2E65AITlxRTk8O-7zo-52yo8sz18qGxHM2RmawBrsaM
      replicator.v1.mittwald.de/replicated-from-version: '321'
      replicator.v1.mittwald.de/replicated-keys: password
    creationTimestamp: '2026-12-29T18:31:18Z'
    labels:
      case: recreated
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicated-from-version: {}
            f:replicator.v1.mittwald.de/replicated-keys: {}
          f:labels:
            .: {}
            f:case: {}
        f:type: {}
      manager: kubernetes-replicator
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: recreated
    namespace: team-a
    resourceVersion: '322'
    uid: d8f5fcb3-9a0d-49d1-8a0b-0bf5fcb5a1b7
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/record: v2.1798569077.n.Kv_4aEo9E5vpBxVqlyEBZE4ft2zrygv9e1jkX_pPKFX60MYRRphbSYems7fRtqq2LbN_q95FphA48K0mrkmnBtYxA9AWMAv-vB5jREOrJ28OrxLNyTR-9O--GeeCbpdkjsX6UhWf32dbC2t72s7ZiE3iaGC-FqlF2Pv5KhDwoUZrJ0oM7f8ra-NH0mEwbfKA-3CcJS5rfeXQUYpGVfRonjxwoNLmcW6rxxVLwkEPHoxtfA4zQsaHosuOujQGuesVcDbT0goywA21SpUxdiTe-uay5dDCjRcPP9XF654A7dY
      syncagent.kcp.io/remote-object-name: "evil\e[2J\"name"
    creationTimestamp: '2026-12-29T18:31:18Z'
    labels:
      syncagent.kcp.io/remote-object-cluster: c1
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:syncagent.kcp.io/remote-object-name: {}
          f:labels:
            .: {}
            f:syncagent.kcp.io/remote-object-cluster: {}
        f:type: {}
      manager: syncagent
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: remote
    namespace: team-a
    resourceVersion: '325'
    uid: 7eefcdca-0504-44f7-aca5-2ef2b52c3435
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/record: v2.1798569077.n.gFef8X0NQqZqLie3hPR9W-y5tmkPLFBzZGmMTbdTfkh9hdN76n12Yb7JOWB4rQJKuKzU-LYjUZOjlraILCHYH7_RwqzVSNnemwcMXNn7CgMmEJrjVrDHydPRTl2aQSfyXD_GScpyyZr7SdjaCWy6jXMqieusJN9aJRsmnYfdMkaULvrDVFkciG6YipJfKmZFFl8JvmK8WYqNRiZ3930733qTL5k5t7YV2v-1_13hOVKSSfJg4gp1JObnrHDZaW5WtTdvU2bFRnGBFjrTt8vt-K3SkbQwg03ni6D3Xp_DFGQ
      replicator.v1.mittwald.de/replicated-from-version: '326'
      replicator.v1.mittwald.de/replicated-keys: password
    creationTimestamp: '2026-12-29T18:31:18Z'
    labels:
      case: stale
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicated-from-version: {}
            f:replicator.v1.mittwald.de/replicated-keys: {}
          f:labels:
            .: {}
            f:case: {}
        f:type: {}
      manager: kubernetes-replicator
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: stale
    namespace: team-a
    resourceVersion: '327'
    uid: 82723458-8f66-4a19-810f-92222d9c1cb3
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/record: v2.1798569077.n.nf2ygudTkrwyJQx51_91slEt6QZ9cKqw1drODqRcTvj69gJDukdsQk6zOoheHDKEO41UHSOvW3LMqdbXsMKdt3uclzpsnhiI0gQJtPJDidh9Oqfxj6U_3Cb3kiXAv2lnYIDULqr_6okAq8Ip7Zg-sTTEfRutNK6XIiz3nt0nnjroEDAzCq_uJIx8CmywivksNEnRp3nwOz-JBIBszVMbsMJs0xD34UxvuSU-PnfNEhoHnb6eYWaSwBM3XuzXhlK7-SSz-rWtUvuIG_uFjyIDcVIWDMsY9vOoTbsiRfCE_DE
      replicator.v1.mittwald.de/replicated-from-version: '1'
      replicator.v1.mittwald.de/replicated-keys: password
    creationTimestamp: '2026-12-29T18:31:18Z'
    labels:
      case: unresolved
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicated-from-version: {}
            f:replicator.v1.mittwald.de/replicated-keys: {}
        f:type: {}
      manager: kubernetes-replicator
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: unresolved
    namespace: team-a
    resourceVersion: '329'
    uid: 27d7d366-b00e-417f-b954-8f6fc865f31b
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/record: v2.1798569077.n.XaaMtpGQGX07GGNCh_n5Mya7h3l6Lefcl5T0X5gQ-KMLlPaOYJiU0-SH0g2r8KOaIW4vuZtROHpN3U17_X8R20gZN3-H-3Ec3Urab-99mA66156ZIsEaqD9Dv8ZCe_Go_6-NR4J1asD5AZYCk5xVTPaWkY8WIpPxc-3b2rRi1-f80kOppfnt9ttHKswmW1S_SvlOipv5e6q340dcl6csxNmQDzFKxW50JSS-NNar3MMiGRvgk_3fleV7Km_xp68RWuNvcDLoaHXI1ihaIfceLpAiXXCCqc4j3to9AEdT20o
      replicator.v1.mittwald.de/replicated-from-version: '330'
      replicator.v1.mittwald.de/replicated-keys: password
    creationTimestamp: '2026-12-29T18:31:18Z'
    labels:
      case: untargeted
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicated-from-version: {}
            f:replicator.v1.mittwald.de/replicated-keys: {}
          f:labels:
            .: {}
            f:case: {}
        f:type: {}
      manager: kubernetes-replicator
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: untargeted
    namespace: team-a
    resourceVersion: '331'
    uid: eed2ffb7-36b9-411f-83c0-de5f79a488a1
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      kube-provenance.io/agent: replicator
      kube-provenance.io/evidence: witnessed
      kube-provenance.io/record: v2.1798569077.n.79oisoUv0eFSidomc-NXxx5qhVEGyInck0BCll_U7Wjpu1oEIPXPvYFb8_2n7O1prQccKgQVWh6vUhipSwyLeFXJh6QVF-N55WfA3t4Z9o1bhz2azilTH_lZQ7Z5nuFfPwqmIZ_nDchgLb8cMNyLJrynimwnFxHWRaC4clnL3bnMaVdCE4dHutbs5Rk2nxnm5X8tIFGOZIyJErdCVWG4G_RNrYF-MrfJA9elkQSRIC_WS2Fl_2HJkqpv3ZVy7z-izG8n8SAMMYlGVfRmJFvstYPKfdkHRxo9O5IJimwgmEjf_diFJ_qWzK3GPIl11IcBeILMmSaML3D0m6gCP_L0Qik8_qhm3XPx8eShK4YHZNeOwKwbXnMY5PawrBEIhSLPOiGNNPiA61GnBwbsSOhUt7eGbcvgQVVibW0OXaRt-cjuYiD8paKGqPd4T9OGW15kDxBqmnarIBX5Ke-CDwTwPS3r-UocPq8dPOyVao1x1rr3ZpRd-kZpVdfDHGgk8354oDu8ZlA5gjxTSA6eDR0EYSEy
      kube-provenance.io/source-kind: Secret
      kube-provenance.io/source-name: current
      kube-provenance.io/source-namespace: platform
      kube-provenance.io/source-uid: 677ca822-b5e4-40fb-a001-ea744a59b6a5
      kube-provenance.io/source-version: '310'
      replicator.v1.mittwald.de/replicated-at: '2026-12-29T18:31:18Z'
      replicator.v1.mittwald.de/replicated-from-name: current
      replicator.v1.mittwald.de/replicated-from-namespace: platform
      replicator.v1.mittwald.de/replicated-from-uid: 677ca822-b5e4-40fb-a001-ea744a59b6a5
      replicator.v1.mittwald.de/replicated-from-version: '310'
      replicator.v1.mittwald.de/replicated-keys: password
    creationTimestamp: '2026-12-29T18:31:18Z'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicated-at: {}
            f:replicator.v1.mittwald.de/replicated-from-version: {}
            f:replicator.v1.mittwald.de/replicated-keys: {}
        f:type: {}
      manager: kubernetes-replicator
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: current
    namespace: team-debug
    resourceVersion: '333'
    uid: 736db963-7020-4a72-bd87-cf8801a5dd08
  type: Opaque
- apiVersion: v1
  data:
    password: b25l
  kind: Secret
  metadata:
    annotations:
      replicator.v1.mittwald.de/replicated-at: '2026-12-29T18:31:18Z'
      replicator.v1.mittwald.de/replicated-from-version: '310'
      replicator.v1.mittwald.de/replicated-keys: password
    creationTimestamp: '2026-12-29T18:31:18Z'
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:password: {}
        f:metadata:
          f:annotations:
            .: {}
            f:replicator.v1.mittwald.de/replicated-at: {}
            f:replicator.v1.mittwald.de/replicated-from-version: {}
            f:replicator.v1.mittwald.de/replicated-keys: {}
        f:type: {}
      manager: kubernetes-replicator
      operation: Update
      time: '2026-12-29T18:31:18Z'
    name: current
    namespace: team-out
    resourceVersion: '334'
    uid: 5dcceefe-2e08-40bb-9c36-ebc1a4f9f890
  type: Opaque
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-29T18:31:14Z'
    labels:
      kubernetes.io/metadata.name: default
    name: default
    resourceVersion: '9'
    uid: f8b061bf-91aa-47ce-8689-1dfd9b4da1c9
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-29T18:31:17Z'
    labels:
      kubernetes.io/metadata.name: kube-provenance
    name: kube-provenance
    resourceVersion: '278'
    uid: 4e818fb8-01e6-46bb-b1b5-06ce27f9a835
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-29T18:31:17Z'
    labels:
      kubernetes.io/metadata.name: platform
    name: platform
    resourceVersion: '270'
    uid: dc69ec91-a392-4ea0-89c6-43fa3f19ee8e
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-29T18:31:17Z'
    labels:
      kube-provenance.io/inject: enabled
      kubernetes.io/metadata.name: team-a
    name: team-a
    resourceVersion: '267'
    uid: 4043b313-a42d-4611-9c4a-4855cef8aa00
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-29T18:31:17Z'
    labels:
      kube-provenance.io/inject: enabled
      kubernetes.io/metadata.name: team-debug
    name: team-debug
    resourceVersion: '269'
    uid: 26f11fb6-0049-4380-9b0d-6ac7c8432726
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: '2026-12-29T18:31:17Z'
    labels:
      kubernetes.io/metadata.name: team-out
    name: team-out
    resourceVersion: '272'
    uid: 3c546478-50ab-4068-9175-016263a2dfcb
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: kube-provenance.io/v1alpha1
  kind: ProvenancePolicy
  metadata:
    creationTimestamp: '2026-12-29T18:31:18Z'
    generation: 1
    name: replicator
    resourceVersion: '301'
    uid: d79cd25c-e7cd-44ab-8e24-4cb92f703b94
  spec:
    agent:
      serviceAccounts:
      - kube-system/kubernetes-replicator
    mode: private
    profile: kubernetes-replicator
    resources:
    - secrets
  status:
    agent: replicator
    backedOff: 0
    conditions:
    - lastTransitionTime: '2026-12-29T18:31:18Z'
      message: serving
      observedGeneration: 1
      reason: Serving
      status: 'True'
      type: Ready
    copies: 0
    held: 0
    observedGeneration: 1
    pending: 0
    warnings: []
    wouldChange: 0
- apiVersion: kube-provenance.io/v1alpha1
  kind: ProvenancePolicy
  metadata:
    creationTimestamp: '2026-12-29T18:31:18Z'
    generation: 1
    name: show
    resourceVersion: '305'
    uid: 8807d2f9-2f97-4827-9c9e-1979e832a77c
  spec:
    agent:
      serviceAccounts:
      - kube-system/kubernetes-replicator
    mode: debug
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: team-debug
    profile: kubernetes-replicator
    resources:
    - secrets
  status:
    agent: show
    backedOff: 0
    conditions:
    - lastTransitionTime: '2026-12-29T18:31:18Z'
      message: serving
      observedGeneration: 1
      reason: Serving
      status: 'True'
      type: Ready
    copies: 0
    held: 0
    observedGeneration: 1
    pending: 0
    warnings: []
    wouldChange: 0
- apiVersion: kube-provenance.io/v1alpha1
  kind: ProvenancePolicy
  metadata:
    creationTimestamp: '2026-12-29T18:31:18Z'
    generation: 1
    name: syncagent
    resourceVersion: '309'
    uid: 7e864990-4535-439f-bc24-df8a6a716cc3
  spec:
    agent:
      users:
      - syncagent
    mode: private
    profile: api-syncagent
    resources:
    - secrets
  status:
    agent: syncagent
    backedOff: 0
    conditions:
    - lastTransitionTime: '2026-12-29T18:31:18Z'
      message: serving
      observedGeneration: 1
      reason: Serving
      status: 'True'
      type: Ready
    copies: 0
    held: 0
    observedGeneration: 1
    pending: 0
    warnings: []
    wouldChange: 0
kind: List
