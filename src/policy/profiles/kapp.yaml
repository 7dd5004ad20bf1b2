resources: [secrets, configmaps]
# A change to the newest version makes kapp mint another.
backfill: false
ownKeys: [kapp.k14s.io/*]
locators:
  - by: versionedName
    when: [{annotation: kapp.k14s.io/versioned}]
    separator: -ver-
    familyLabel: kapp.k14s.io/app
