//! What a valid policy's author should know: what it may give away, and what it asks for in vain.

use super::{
    Policy,
    keys::Section,
    patterns::is_wild,
    profile::{self, Method},
    protected::prefix_missed_by,
    spec::Spec,
};
use crate::object::{Catalog, Map};

const PUSH_SECRETS: &str = "pushsecrets.external-secrets.io";

pub(super) fn warnings(spec: &Spec, policy: &Policy, catalog: &Catalog) -> Vec<String> {
    let mut all = if policy.debug { of_debug_mode(policy, catalog) } else { Vec::new() };
    all.extend(policy.profile.warning.clone());
    let holds_copies = policy.finalizers.as_ref().is_some_and(|finalizers| finalizers.copies);
    all.extend(policy.profile.finalizer_warning.clone().filter(|_| holds_copies));
    if spec.backfill == Some(true) && !can_backfill(policy) {
        all.push(format!("spec.backfill: profile {} marks a copy only as its copier writes it", spec.profile));
    }
    for map in Map::BOTH {
        all.extend(of_keys(spec, policy, map));
    }
    all
}

fn of_debug_mode(policy: &Policy, catalog: &Catalog) -> Vec<String> {
    let leak = |carrier: &str| format!("debug mode: {carrier} to other clusters, where the plain keys can be read");
    let may_be_pushed = policy.covers("secrets") && catalog.get(PUSH_SECRETS).is_some();
    let all = [
        policy.profile.syncs_across_clusters.then(|| leak("this copier carries annotations")),
        may_be_pushed.then(|| leak("a PushSecret carries a Secret's annotations")),
        policy.profile.debug_warning.clone(),
    ];
    all.into_iter().flatten().collect()
}

fn can_backfill(policy: &Policy) -> bool {
    let mut methods = policy.profile.locators.iter().map(|locator| &locator.method);
    !policy.profile.refuses_repair && methods.any(|method| !matches!(method, Method::Remote(_) | Method::Agent))
}

fn of_keys(spec: &Spec, policy: &Policy, map: Map) -> Vec<String> {
    let mut all = Vec::new();
    for (section, lists) in [(Section::Propagate, &spec.propagate), (Section::Remove, &spec.remove)] {
        for (i, pattern) in lists[map].iter().enumerate().filter(|(_, pattern)| is_wild(pattern)) {
            let field = section.field(map, i);
            if profile::BUILT_IN_VOCABULARIES.iter().any(|vocabulary| vocabulary.has_only_elsewhere(map, pattern)) {
                all.push(format!(
                    "{field}: the tool reads no {} that match {pattern:?}; use the other list",
                    map.field()
                ));
            }
            all.extend(prefix_missed_by(pattern).map(|prefix| {
                format!("{field}: {pattern:?} gets no key under {prefix}/, since it does not spell that prefix out")
            }));
        }
    }
    for (i, pattern) in spec.propagate[map].iter().enumerate().filter(|(_, it)| policy.remove[map].selects(it)) {
        all.push(format!("{}: spec.remove drops {pattern:?}, so it reaches no copy", Section::Propagate.field(map, i)));
    }
    let added = spec.propagate[map].iter().filter(|key| !is_wild(key)).chain(spec.template.metadata[map].keys());
    for key in added {
        let unread = profile::BUILT_IN_VOCABULARIES.iter().find_map(|vocabulary| vocabulary.unread(map, key));
        all.extend(unread.map(|unread| unread.to_string()));
    }
    all
}
