//! From a profile as it is written to typed locators, noting each field that is missing or misplaced.

use super::{
    Appearance, CUSTOM, Family, Locator, Marker, Method, OwnerLocator, Permit, Place, Profile, Proof, Push,
    ReferenceLocator, RemoteLocator, RuleField, Vocabulary,
    spec::{
        AppearanceSpec, LocatorSpec, MarkerSpec, MethodName, Ownership, PermitSpec, ProfileSpec, ProofName, PushSpec,
        ScopeName,
    },
};
use crate::{
    object::{Map, Resource, names},
    policy::{spec::Spec, validator::Validator},
};

/// What cannot be compiled is left out, and has been noted as a problem.
pub fn compile(validator: &mut Validator<'_>, profile: &ProfileSpec, policy: &Spec) -> Profile {
    if profile.locators.is_empty() {
        validator.fail("spec.custom.locators", "at least one is needed");
    }
    for (key, _) in profile.debug_keys.with_our_names().filter(|(key, _)| !is_usable_key(key)) {
        validator.fail("spec.custom.debugKeys", format!("{key:?} cannot be used"));
    }
    if let Some(name) = &profile.finalizer
        && (!names::is_key(name) || names::agent_of_finalizer(name).is_some())
    {
        validator.fail("spec.custom.finalizer", format!("{name:?} is not another tool's finalizer"));
    }
    for (i, described) in profile.custom_resources.iter().enumerate() {
        for (field, mistake) in described.mistakes() {
            validator.fail(format!("spec.custom.customResources[{i}].{field}"), mistake);
        }
    }
    let locators = profile.locators.iter().enumerate();
    let locators =
        locators.filter_map(|(i, spec)| locator(validator, &format!("spec.custom.locators[{i}]"), spec, policy));
    Profile {
        name: policy.profile.clone(),
        locators: locators.collect(),
        not_copy_if: markers(validator, "spec.custom.notCopyIf", &profile.not_copy_if),
        custom_resources: profile.custom_resources.clone(),
        target_namespaces: profile.target_namespaces.clone(),
        exclude_namespaces: profile.exclude_namespaces.clone(),
        dialect: profile.dialect,
        written_at: optional_marker(validator, "spec.custom.writtenAt", &profile.written_at),
        detached: profile.detached.as_ref().map(|spec| appearance(validator, "spec.custom.detached", spec)),
        stub: profile.stub.as_ref().map(|spec| appearance(validator, "spec.custom.stub", spec)),
        field_managers: profile.field_managers.clone(),
        debug_keys: profile.debug_keys.clone(),
        finalizer: profile.finalizer.clone(),
        content: profile.content.clone(),
        keeps_extra_content: profile.keeps_extra_content,
        written_keys: optional_marker(validator, "spec.custom.writtenKeys", &profile.written_keys),
        syncs_across_clusters: profile.syncs_across_clusters,
        origin_cluster: optional_marker(validator, "spec.custom.originCluster", &profile.origin_cluster),
        permits_other_clusters: optional_marker(
            validator,
            "spec.custom.permitsOtherClusters",
            &profile.permits_other_clusters,
        ),
        kcp: profile.kcp,
        warning: profile.warning.clone(),
        refuses_repair: profile.repair == Some(false),
        refuses_finalizers: profile.finalizers == Some(false),
        finalizer_warning: profile.finalizer_warning.clone(),
        debug_warning: profile.debug_warning.clone(),
        images: profile.images.clone(),
        vocabulary: Vocabulary::of(if policy.profile == CUSTOM { "its copier" } else { &policy.profile }, profile),
    }
}

fn appearance(validator: &mut Validator<'_>, field: &str, spec: &AppearanceSpec) -> Appearance {
    if spec.when.is_empty() && spec.unless.is_empty() {
        validator.fail(field, "give a marker in when or unless");
    }
    // The list only filters, so a kind that the cluster lacks does not make the policy invalid.
    let resolve = |spelling: &String| validator.resolve(spelling).unwrap_or_else(|_| spelling.into());
    Appearance {
        resources: spec.resources.iter().map(resolve).collect(),
        when: markers(validator, field, &spec.when),
        unless: markers(validator, field, &spec.unless),
    }
}

fn locator(validator: &mut Validator<'_>, field: &str, spec: &LocatorSpec, policy: &Spec) -> Option<Locator> {
    // Each method takes the fields that it reads out of `rest`, so what is left was misplaced.
    let mut fields = Fields { validator, field, rest: spec.clone() };
    let method = match spec.by {
        MethodName::Reference => fields.reference(),
        MethodName::SameName => fields.same_name(),
        MethodName::Owner => fields.owner(policy),
        MethodName::Remote => fields.remote(),
        MethodName::VersionedName => fields.versioned_name(),
        MethodName::Agent => Some(Method::Agent),
    };
    let takes_copy_name = matches!(spec.by, MethodName::Reference | MethodName::Owner);
    let copy_name_path = fields.rest.copy_name_path.take_if(|_| takes_copy_name);
    let push = fields.rest.push.take_if(|_| spec.namespace_path.is_none());
    fields.require("permits", push.is_none() || !spec.permits.is_empty());
    fields.refuse_the_rest();
    Some(Locator {
        when: markers(validator, field, &spec.when),
        unless: markers(validator, field, &spec.unless),
        permits: permits(validator, &format!("{field}.permits"), &spec.permits),
        narrows: permits(validator, &format!("{field}.narrows"), &spec.narrows),
        copy_name: copy_name_path.and_then(|path| validator.path(&format!("{field}.copyNamePath"), &path)),
        push: push.map(|spec| self::push(validator, &format!("{field}.push.onlyIfSet"), &spec)),
        unchecked_for: spec.unchecked_for.iter().map(Into::into).collect(),
        unchecked_with: spec.unchecked_with.clone(),
        version_lags: spec.version_lags,
        method: method?,
    })
}

fn push(validator: &mut Validator<'_>, field: &str, spec: &PushSpec) -> Push {
    let condition =
        |(kind, path): (&String, &String)| Some((resource(validator, field, kind), validator.path(field, path)?));
    Push { only_if_set: spec.only_if_set.iter().filter_map(condition).collect() }
}

struct Fields<'a, 'v> {
    validator: &'a mut Validator<'v>,
    field: &'a str,
    rest: LocatorSpec,
}

type Select<T> = fn(&mut LocatorSpec) -> &mut Option<T>;

impl Fields<'_, '_> {
    fn fail(&mut self, name: &str, message: &str) {
        self.validator.fail(format!("{}.{name}", self.field), message);
    }

    fn require(&mut self, name: &str, is_given: bool) {
        if !is_given {
            self.fail(name, "this kind of locator needs it");
        }
    }

    fn take_marker(&mut self, select: Select<MarkerSpec>) -> Option<Marker> {
        optional_marker(self.validator, self.field, &select(&mut self.rest).take())
    }

    fn take_required_marker(&mut self, name: &str, select: Select<MarkerSpec>) -> Option<Marker> {
        let is_given = select(&mut self.rest).is_some();
        self.require(name, is_given);
        self.take_marker(select)
    }

    /// Returns whether there were any permits.
    fn take_rules(&mut self) -> bool {
        let has_permits = !std::mem::take(&mut self.rest.permits).is_empty();
        self.rest.narrows.retain(|_| !has_permits);
        has_permits
    }

    fn reference(&mut self) -> Option<Method> {
        let spelling = self.rest.resource.take();
        let resource =
            spelling.map(|spelling| resource(self.validator, &format!("{}.resource", self.field), &spelling));
        let name = self.take_marker(|spec| &mut spec.name);
        let uid = self.take_marker(|spec| &mut spec.uid);
        let version = self.take_marker(|spec| &mut spec.version);
        let default_proof = if self.take_rules() { ProofName::Permit } else { ProofName::Agent };
        let place = match self.rest.scope.take() {
            None => self.take_required_marker("namespace", |spec| &mut spec.namespace).map(Place::Namespace),
            Some(ScopeName::SameNamespace) => Some(Place::SameNamespace),
            Some(ScopeName::Cluster) => {
                self.require("resource", resource.is_some());
                Some(Place::Cluster)
            }
            Some(ScopeName::AllNamespaces) => {
                self.require("uid", uid.is_some());
                if name.is_some() {
                    self.fail("name", "scope allNamespaces goes by the uid alone");
                }
                Some(Place::AllNamespaces)
            }
        };
        if let (Some(place), Some(kind)) = (&place, resource.as_ref().and_then(|r| self.validator.catalog.get(r)))
            && kind.namespaced == matches!(place, Place::Cluster)
        {
            self.fail("scope", "it is cluster for a kind that has no namespace, and for no other");
        }
        let proof = match (uid, version) {
            (None, None) if self.rest.proof.take().unwrap_or(default_proof) == ProofName::Permit => Proof::Permit,
            (None, None) => Proof::AgentsWord,
            (uid, version) => Proof::Identity { uid, version },
        };
        Some(Method::Reference(Box::new(ReferenceLocator { resource, place: place?, name, proof })))
    }

    fn same_name(&mut self) -> Option<Method> {
        let version = self.take_required_marker("version", |spec| &mut spec.version);
        let has_permits = self.take_rules();
        self.require("permits", has_permits);
        Some(Method::SameName { version: version? })
    }

    fn owner(&mut self, policy: &Spec) -> Option<Method> {
        let default = self.rest.resource.take();
        let spelling = policy.source.resource.clone().or(default);
        if spelling.is_none() {
            self.validator.fail("spec.source.resource", format!("profile {} needs it", policy.profile));
        }
        let resource = spelling.map(|spelling| resource(self.validator, "spec.source.resource", &spelling));
        let has_permits = self.take_rules();
        if let Some(path) = self.rest.namespace_path.take() {
            self.require("permits", has_permits);
            let namespace_path = self.validator.path(&format!("{}.namespacePath", self.field), &path)?;
            return Some(Method::Import { request: resource?, namespace_path });
        }
        let ownership = self.rest.owners.take().unwrap_or_default();
        let through_workloads = ownership == Ownership::Controller && std::mem::take(&mut self.rest.workloads);
        Some(Method::Owner(OwnerLocator { resource: resource?, ownership, through_workloads }))
    }

    fn remote(&mut self) -> Option<Method> {
        let cluster = self.take_required_marker("cluster", |spec| &mut spec.cluster);
        let name = self.take_required_marker("name", |spec| &mut spec.name);
        let namespace = self.take_marker(|spec| &mut spec.namespace);
        let uid = self.take_marker(|spec| &mut spec.uid);
        let version = self.take_marker(|spec| &mut spec.version);
        let cluster_per_namespace = std::mem::take(&mut self.rest.cluster_per_namespace);
        Some(Method::Remote(Box::new(RemoteLocator {
            cluster: cluster?,
            cluster_per_namespace,
            namespace,
            name: name?,
            uid,
            version,
        })))
    }

    fn versioned_name(&mut self) -> Option<Method> {
        let separator = self.rest.separator.take().filter(|separator| !separator.is_empty());
        self.require("separator", separator.is_some());
        if self.rest.when.is_empty() {
            self.fail("when", "a name alone does not make a copy; give a marker");
        }
        let label = self.rest.family_label.take();
        Some(Method::VersionedName(Family { separator: separator?, label }))
    }

    fn refuse_the_rest(mut self) {
        let rest = &self.rest;
        let given = [
            ("namespace", rest.namespace.is_some()),
            ("name", rest.name.is_some()),
            ("uid", rest.uid.is_some()),
            ("version", rest.version.is_some()),
            ("cluster", rest.cluster.is_some()),
            ("clusterPerNamespace", rest.cluster_per_namespace),
            ("scope", rest.scope.is_some()),
            ("proof", rest.proof.is_some()),
            ("resource", rest.resource.is_some()),
            ("owners", rest.owners.is_some()),
            ("workloads", rest.workloads),
            ("namespacePath", rest.namespace_path.is_some()),
            ("copyNamePath", rest.copy_name_path.is_some()),
            ("separator", rest.separator.as_ref().is_some_and(|separator| !separator.is_empty())),
            ("familyLabel", rest.family_label.is_some()),
            ("push", rest.push.is_some()),
            ("permits", !rest.permits.is_empty()),
            ("narrows", !rest.narrows.is_empty()),
        ];
        for (name, _) in given.into_iter().filter(|(_, is_given)| *is_given) {
            self.fail(name, "this kind of locator does not take it");
        }
    }
}

fn permits(validator: &mut Validator<'_>, field: &str, specs: &[PermitSpec]) -> Vec<Permit> {
    specs.iter().enumerate().map(|(i, spec)| permit(validator, &format!("{field}[{i}]"), spec)).collect()
}

fn permit(validator: &mut Validator<'_>, field: &str, spec: &PermitSpec) -> Permit {
    Permit {
        resource: spec.resource.as_ref().map(|spelling| resource(validator, "spec.profile", spelling)),
        for_copies_with: optional_marker(validator, field, &spec.for_copies_with),
        if_true: optional_marker(validator, field, &spec.if_true),
        if_present: optional_marker(validator, field, &spec.if_present),
        except_namespaces: spec
            .except_namespaces
            .iter()
            .filter_map(|spec| rule_field(validator, field, spec))
            .collect(),
        namespace_points_back: markers(validator, field, &spec.namespace_points_back),
        if_absent: optional_marker(validator, field, &spec.if_absent),
        same_name: spec.same_name,
        namespaces: spec.namespaces.iter().filter_map(|spec| rule_field(validator, field, spec)).collect(),
        selector: spec.selector.as_ref().and_then(|spec| rule_field(validator, field, spec)),
        all_if_unset: spec.all_if_unset,
        wildcard_except: optional_marker(validator, field, &spec.wildcard_except),
        unevaluated: spec.unevaluated.iter().filter_map(|spec| rule_field(validator, field, spec)).collect(),
    }
}

/// A kind that the cluster lacks keeps its spelling, so that it causes one problem and no more.
fn resource(validator: &mut Validator<'_>, field: &str, spelling: &str) -> Resource {
    validator.resource(field, spelling).unwrap_or_else(|| spelling.into())
}

fn rule_field(validator: &mut Validator<'_>, field: &str, spec: &MarkerSpec) -> Option<RuleField> {
    match (&spec.label, &spec.annotation, &spec.path) {
        (None, None, Some(path)) => validator.path(field, path).map(RuleField::Body),
        (Some(_), None, None) | (None, Some(_), None) => marker(validator, field, spec).map(RuleField::Marker),
        _ => {
            validator.fail(field, "a marker has one of label, annotation and path");
            None
        }
    }
}

fn markers(validator: &mut Validator<'_>, field: &str, specs: &[MarkerSpec]) -> Vec<Marker> {
    specs.iter().filter_map(|spec| marker(validator, field, spec)).collect()
}

fn optional_marker(validator: &mut Validator<'_>, field: &str, spec: &Option<MarkerSpec>) -> Option<Marker> {
    marker(validator, field, spec.as_ref()?)
}

fn marker(validator: &mut Validator<'_>, field: &str, spec: &MarkerSpec) -> Option<Marker> {
    let (map, key) = match (&spec.label, &spec.annotation, &spec.path) {
        (Some(key), None, None) => (Map::Labels, key),
        (None, Some(key), None) => (Map::Annotations, key),
        _ => {
            validator.fail(field, "a marker has one of label and annotation");
            return None;
        }
    };
    if !is_usable_key(key) {
        validator.fail(field, format!("{key:?} cannot be a marker"));
        return None;
    }
    Some(Marker { map, key: key.into(), json_field: spec.json_field.clone(), part: spec.part })
}

fn is_usable_key(key: &str) -> bool {
    names::is_key(key) && !names::is_ours(key) && !names::bears_data(key)
}
