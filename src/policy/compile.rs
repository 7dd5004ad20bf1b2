//! From a spec to a policy, noting everything that is unsafe or impossible on the way.

use std::collections::BTreeSet;

use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

use super::{
    ByMap, Finalizers, Identities, Patterns, Policy, Problem, Reference, Selector, StatedPath,
    crd::{self, StoredPolicy},
    identities::is_catch_all,
    keys::Section,
    profile::{self, Method, Profile, spec::ProfileSpec},
    spec::{Agent, FinalizerSpec, Mode, Spec},
    validator::Validator,
    warnings::warnings,
};
use crate::{
    decode,
    object::{Catalog, Leaf, Map, Path, Resource, names},
};

/// An inactive policy for each built-in profile that needs no more than its name, and whose kinds the
/// catalog has. By these, a copy is recognised where no policy speaks of its copier.
pub fn known_copiers(catalog: &Catalog) -> Vec<Policy> {
    let of_profile = |name: &str| {
        let agent = Agent { users: vec![name.into()], ..Agent::default() };
        from_spec(name, Spec { profile: name.into(), agent, ..Spec::default() }, catalog)
    };
    profile::FILES.iter().map(|(name, _)| of_profile(name)).filter(|policy| policy.problems.is_empty()).collect()
}

/// Compiles policies as the API server stores them, and takes the valid ones to be in force.
pub fn compile_stored<'a>(stored: impl Iterator<Item = &'a Value>, catalog: &Catalog) -> Vec<Policy> {
    let compile_one = |value: &Value| match decode::from_value(value) {
        Ok(stored) => compile_as_stored(&stored, catalog),
        Err(_) => compile(decode::text(&value["metadata"]["name"]), &value["spec"], catalog),
    };
    let mut policies: Vec<_> = stored.map(compile_one).map(Policy::activated).collect();
    policies.sort_by(|a, b| a.name.cmp(&b.name));
    policies
}

/// A kind of referrer that does not exist is either a typo or has been deleted, with all that it held. The
/// policy's status tells which: a typo was never served.
pub fn compile_as_stored(stored: &StoredPolicy, catalog: &Catalog) -> Policy {
    let mut policy = compile(&stored.metadata.name, &stored.spec, catalog);
    policy.has_outlived_kinds = lacks_referrer_kind(&stored.spec, catalog)
        && !policy.problems.is_empty()
        && policy.problems.iter().all(|problem| problem.is_absent_kind)
        && stored.was_valid();
    policy.created = stored.metadata.creation_timestamp;
    // Left empty where it adds nothing, so that a first status does not look like a change to the policy.
    policy.last_valid_agent =
        Some(stored.status().agent.into()).filter(|last| *last != policy.agent).unwrap_or_default();
    policy
}

/// Whether the spec names a kind of referrer that the catalog lacks. It then matters which CRDs are not served.
pub fn lacks_referrer_kind(spec: &Value, catalog: &Catalog) -> bool {
    let references = crate::decode::items(&spec["finalizer"]["references"]);
    references.filter_map(|reference| reference["from"].as_str()).any(|from| catalog.resolve(from).is_err())
}

/// Compiles a spec in JSON form. One that cannot be decoded gives an inactive policy that says why.
pub fn compile(name: &str, spec: &Value, catalog: &Catalog) -> Policy {
    match decode::from_value::<Spec>(spec) {
        Ok(spec) => from_spec(name, spec, catalog),
        Err(error) => Policy {
            name: name.into(),
            agent: crd::agent_name(name, spec).into(),
            may_have_references: true,
            problems: vec![Problem::new(error.field_under("spec"), &error.message)],
            ..Policy::default()
        },
    }
}

fn from_spec(name: &str, spec: Spec, catalog: &Catalog) -> Policy {
    let mut validator = Validator { catalog, problems: Vec::new() };
    let written = validator.profile_spec(&spec);
    let profile = written.map(|written| profile::compile(&mut validator, written, &spec)).unwrap_or_default();
    let is_profile_whole = written.is_some_and(|written| written.locators.len() == profile.locators.len());
    let written = written.cloned().unwrap_or_default();
    let has_default_resources = spec.resources.is_empty();
    let mut policy = Policy {
        name: name.into(),
        agent: validator.agent_name(name, &spec.agent),
        identities: validator.identities(&spec.agent, &profile),
        territory: validator.territory(&spec.agent, &profile),
        control_keys: control_keys(&written, &profile),
        resources: validator.resources(&spec, &written),
        has_default_resources,
        namespace_selector: validator.selector("spec.namespaceSelector", &spec.namespace_selector),
        object_selector: validator.selector("spec.objectSelector", &spec.object_selector),
        debug: spec.mode == Mode::Debug,
        observe: spec.observe,
        backfill: spec.backfill.or(written.backfill).unwrap_or(true),
        has_rebase_rules: spec.rebase_rules,
        template_paths: validator.template_paths(&spec, &written),
        profile,
        ..Policy::default()
    };
    policy.template = ByMap::build(|map| validator.template(map, &spec, &policy));
    policy.remove = validator.key_lists(Section::Remove, &spec.remove, &policy);
    policy.propagate = validator.key_lists(Section::Propagate, &spec.propagate, &policy);
    if let Some(finalizer) = &spec.finalizer {
        validator.finalizers(finalizer, &mut policy);
    }
    if is_profile_whole {
        validator.combinations(&spec, &policy);
    }
    match stated_template_path(&spec, &policy) {
        Some(stated) => policy.stated_paths.push(stated),
        None => policy.assumed_paths = assumed_template_paths(&policy),
    }
    policy.warnings = warnings(&spec, &policy, catalog);
    policy.problems = validator.problems;
    policy
}

/// A profile's own paths are alternatives, which a kind need not have. So is a path for several kinds.
fn stated_template_path(spec: &Spec, policy: &Policy) -> Option<StatedPath> {
    let sources = policy.profile.locators.iter().flat_map(|locator| policy.source_resources(locator));
    let sources = BTreeSet::from_iter(sources);
    let field = match (&spec.source.template_path, &spec.custom) {
        (Some(_), _) => "spec.source.templatePath",
        (None, Some(_)) => "spec.custom.templatePaths",
        (None, None) => return None,
    };
    let ([path], Some(resource), 1) = (policy.template_paths.as_slice(), sources.first(), sources.len()) else {
        return None;
    };
    Some(StatedPath { field: field.into(), resource: (*resource).clone(), path: path.clone(), leaf: Leaf::Metadata })
}

/// A policy that propagates has another way to the source's keys, and does not count on a template.
fn assumed_template_paths(policy: &Policy) -> Vec<StatedPath> {
    if Map::BOTH.iter().any(|&map| !policy.propagate[map].is_empty()) {
        return Vec::new();
    }
    let templates = policy.extracts().into_iter().filter(|(_, extract)| extract.is_template);
    let field = || "spec.source.templatePath".into();
    templates
        .map(|(resource, extract)| StatedPath {
            field: field(),
            resource: resource.into(),
            path: extract.path,
            leaf: Leaf::Metadata,
        })
        .collect()
}

/// The keys that the profile declares, and every one that it reads from a copy.
fn control_keys(written: &ProfileSpec, profile: &Profile) -> Patterns {
    let markers = profile.locators.iter().flat_map(|l| l.pointers().chain(&l.when).chain(&l.unless));
    let read = markers.chain(&profile.not_copy_if).map(|marker| marker.key.as_str());
    let debug_keys = profile.debug_keys.with_our_names().map(|(key, _)| key);
    Patterns::new(written.own_keys.iter().map(String::as_str).chain(read).chain(debug_keys))
}

impl Validator<'_> {
    fn profile_spec<'s>(&mut self, spec: &'s Spec) -> Option<&'s ProfileSpec> {
        if spec.profile == profile::CUSTOM {
            if spec.custom.is_none() {
                self.fail("spec.custom", "profile custom needs it");
            }
            return spec.custom.as_ref();
        }
        if spec.custom.is_some() {
            self.fail("spec.custom", "only profile custom takes it");
        }
        let built_in = profile::built_in(&spec.profile);
        if built_in.is_none() {
            let known = profile::FILES.map(|(name, _)| name).join(", ");
            self.fail("spec.profile", format!("{:?} is not one of {known}, custom", spec.profile));
        }
        built_in
    }

    fn agent_name(&mut self, policy_name: &str, agent: &Agent) -> SmolStr {
        let name = agent.name.as_deref().unwrap_or(policy_name);
        if !names::is_dns_label(name) {
            self.fail("spec.agent.name", format!("{name:?} is not a DNS label; it defaults to the policy's name"));
        }
        name.into()
    }

    fn identities(&mut self, agent: &Agent, profile: &Profile) -> Identities {
        let mut users: Vec<SmolStr> = agent.users.iter().map(SmolStr::new).collect();
        for (i, account) in agent.service_accounts.iter().enumerate() {
            match account.split_once('/').filter(|(ns, name)| names::is_dns_label(ns) && names::is_dns_subdomain(name))
            {
                Some((namespace, name)) => users.push(format_smolstr!("system:serviceaccount:{namespace}:{name}")),
                None => {
                    self.fail(format!("spec.agent.serviceAccounts[{i}]"), format!("{account:?} is not namespace/name"))
                }
            }
        }
        if agent.service_accounts.is_empty() && agent.users.is_empty() && agent.groups.is_empty() {
            self.fail("spec.agent", "name at least one of serviceAccounts, users and groups");
        }
        let leaves_namespace = profile.leaves_namespace();
        for (field, list) in [("users", &agent.users), ("groups", &agent.groups)] {
            for (i, name) in list.iter().enumerate() {
                let field = format!("spec.agent.{field}[{i}]");
                if name.is_empty() || name.len() > 1024 {
                    self.fail(field, "must have 1 to 1024 bytes");
                } else if leaves_namespace && is_catch_all(name) {
                    self.fail(field, format!("{name} would let any tenant probe other namespaces; name the copier"));
                }
            }
        }
        Identities { users, groups: agent.groups.iter().map(SmolStr::new).collect() }
    }

    fn resources(&mut self, spec: &Spec, profile: &ProfileSpec) -> Vec<Resource> {
        let spellings = if spec.resources.is_empty() { &profile.resources } else { &spec.resources };
        if spellings.is_empty() && !profile.locators.is_empty() {
            self.fail("spec.resources", format!("profile {} has no default; list the kinds", spec.profile));
        }
        let resolved =
            spellings.iter().enumerate().filter_map(|(i, s)| self.markable(&format!("spec.resources[{i}]"), s));
        let mut resources: Vec<_> = resolved.collect();
        resources.sort();
        resources.dedup();
        resources
    }

    fn selector(&mut self, field: &str, selector: &Selector) -> Selector {
        if let Err(message) = selector.validate() {
            self.fail(field, message);
        }
        selector.clone()
    }

    fn template_paths(&mut self, spec: &Spec, profile: &ProfileSpec) -> Vec<Path> {
        match &spec.source.template_path {
            Some(path) => self.path("spec.source.templatePath", path).into_iter().collect(),
            None => profile.template_paths.iter().filter_map(|p| self.path("spec.custom.templatePaths", p)).collect(),
        }
    }

    fn finalizers(&mut self, spec: &FinalizerSpec, policy: &mut Policy) {
        let mut references = Vec::new();
        for (i, reference) in spec.references.iter().enumerate() {
            let field = |name: &str| format!("spec.finalizer.references[{i}].{name}");
            let from = self.resource(&field("from"), &reference.from);
            if from.as_ref().and_then(|from| self.catalog.get(from)).is_some_and(|kind| !kind.namespaced) {
                self.fail(field("from"), "referrers must be in a namespace");
            }
            let to = self.markable(&field("to"), &reference.to);
            let name_path = self.path(&field("namePath"), &reference.name_path);
            let selector = self.selector(&field("selector"), &reference.selector);
            if let (Some(from), Some(to), Some(name_path)) = (from, to, name_path) {
                let resource = from.clone();
                let path = name_path.clone();
                policy.stated_paths.push(StatedPath { field: field("namePath"), resource, path, leaf: Leaf::Name });
                references.push(Reference { from, selector, to, name_path });
            }
        }
        let copies = spec.copies.unwrap_or(spec.references.is_empty());
        if copies && policy.profile.refuses_finalizers {
            let message = "a finalizer on a copy harms this profile's tool; list references, or leave finalizer out";
            self.fail("spec.finalizer.copies", message);
        }
        policy.may_have_references = !spec.references.is_empty();
        policy.finalizers = Some(Finalizers { copies, references });
    }

    /// Fields that are each valid, and together unsafe or pointless.
    fn combinations(&mut self, spec: &Spec, policy: &Policy) {
        let locators = &policy.profile.locators;
        if locators.is_empty() {
            return;
        }
        let by_owner =
            locators.iter().any(|locator| matches!(locator.method, Method::Owner(_) | Method::Import { .. }));
        // Nothing selects on annotations, and Kubernetes selects no Secret or ConfigMap by its labels.
        let marks_data_only =
            policy.resources.iter().all(|resource| ["secrets", "configmaps"].contains(&resource.as_str()));
        if by_owner && !policy.remove.labels.is_empty() && (policy.follows_workloads() || !marks_data_only) {
            self.fail("spec.remove.labels", "refused for an operator's children, whose labels may be selectors");
        }
        if let Some(key) = policy.object_selector.keys().find(|key| policy.remove.labels.selects(key)) {
            self.fail("spec.remove.labels", format!("{key:?} is used by this policy's objectSelector"));
        }
        if let Some(key) = policy.object_selector.keys().find(|key| names::is_ours(key)) {
            self.fail("spec.objectSelector", format!("{key:?} is ours, and selectors do not see our keys"));
        }
        if spec.rebase_rules && !policy.has_numbered_versions() {
            self.fail("spec.rebaseRules", format!("profile {} makes no numbered versions", spec.profile));
        }
        if !by_owner && spec.source.resource.is_some() {
            self.fail("spec.source.resource", format!("profile {} does not follow owners", spec.profile));
        }
        if !locators.iter().any(|locator| locator.has_local_source()) {
            let reason = format!("profile {} has no source in this cluster to read", spec.profile);
            if Map::BOTH.iter().any(|&map| !policy.propagate[map].is_empty()) {
                self.fail("spec.propagate", &reason);
            }
            if !policy.template_paths.is_empty() {
                self.fail("spec.source.templatePath", &reason);
            }
        }
        if let Some((_, extract)) = policy.extracts().iter().find(|(resource, _)| *resource == "secrets") {
            let field = if extract.is_template { "spec.source.templatePath" } else { "spec" };
            self.fail(field, "a path into a Secret would read its data");
        }
    }
}
