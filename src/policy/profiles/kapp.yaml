resources: [secrets, configmaps]
# A change to the newest version makes kapp mint another.
backfill: false
ownKeys: [kapp.k14s.io/*]
markers:
  - kapp.k14s.io/app
  - kapp.k14s.io/association
  - kapp.k14s.io/identity
  - kapp.k14s.io/original*
  - kapp.k14s.io/versioned
locators:
  - by: versionedName
    when: [{annotation: kapp.k14s.io/versioned}]
    separator: -ver-
    familyLabel: kapp.k14s.io/app
