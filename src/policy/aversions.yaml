# Objects on which a mark of ours would change what a tool does, whichever policy asks for it.
# aversions.rs says what the fields mean.

# Accurate passes an object's labels and annotations down a tree of namespaces. It goes on from a child to the
# grandchildren only once the child has every one of them, with the parent's value.
- when: [{annotation: accurate.cybozu.com/propagate}]
  harms: [plainKeys]
  because: Accurate would pass it on to the child namespaces, where it would be wrong
- when: [{annotation: accurate.cybozu.com/propagate, value: update}]
  parent:
    marker: {annotation: accurate.cybozu.com/from}
    namedBy: [accurate.cybozu.com/parent, accurate.cybozu.com/template]
  harms: [ownRecord, removal]
  because: Accurate stops at a copy whose labels and annotations differ from its parent's

- when: [{annotation: kapp.k14s.io/disable-original}]
  harms: [marksWithoutRebaseRules]
  because: with kapp.k14s.io/disable-original, kapp would take our keys for a change and make a version at every deploy
- when: [{annotation: kapp.k14s.io/versioned}]
  isLarge: true
  harms: [marksWithoutRebaseRules]
  because: kapp keeps no original of so large a manifest, so it would make a version at every deploy
# Repair sees no size. This annotation also shows that kapp has made the last of its writes.
- when: [{annotation: kapp.k14s.io/versioned}]
  unless: [{annotation: kapp.k14s.io/original-diff-md5}]
  isBackfill: true
  harms: [marksWithoutRebaseRules]
  because: kapp has kept no original of it, so it would make a version at every deploy

# A clone also inherits its source's finalizers.
- when: [{label: generate.kyverno.io/policy-name}]
  harms: [copyFinalizer]
  because: &kyverno Kyverno deletes a clone to make it again, and if that is held up, deletes all of a GeneratingPolicy's clones
- when: [{label: generate.kyverno.io/policy-name}, {label: generate.kyverno.io/source-uid}]
  # Only a generate rule states it.
  unless: [{label: generate.kyverno.io/source-namespace}]
  harms: [referenceFinalizer]
  because: *kyverno

- unless: [{label: hnc.x-k8s.io/inherited-from}]
  aboveNamespacesLabelled: .tree.hnc.x-k8s.io/depth
  harms: [copyFinalizer, referenceFinalizer]
  because: this namespace has descendants, and HNC deletes its copies of an object that has any finalizer
- parent:
    marker: {label: hnc.x-k8s.io/inherited-from}
    labelSuffix: .tree.hnc.x-k8s.io/depth
  harms: [ownRecord, removal, copyFinalizer]
  because: HNC rewrites a copy that differs from its source
