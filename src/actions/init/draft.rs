//! One policy on its way to being printed, and what the flags do to it.

use serde_json::{Value, json};

use super::{
    Setting,
    choices::RESOURCES,
    gather::Tool,
    manifest::{self, name_of},
    role,
};
use crate::{
    decode::items,
    inventory::operator::Operator,
    object::Catalog,
    policy::{self, Policy, Problem, StatedPath, crd},
};

pub struct Draft<'a> {
    pub name: String,
    pub tool: &'a Tool,
    pub stored: Option<&'a Value>,
    pub spec: Value,
    /// Those that made a difference.
    pub settings: Vec<Setting>,
    /// Those that would take out what the policy does not have.
    pub idle_drops: Vec<Setting>,
}

impl<'a> Draft<'a> {
    pub fn new(name: &str, tool: &'a Tool, spec: Value) -> Self {
        Self { name: name.into(), tool, stored: None, spec, settings: Vec::new(), idle_drops: Vec::new() }
    }

    pub fn of_stored(tool: &'a Tool, stored: &'a Value) -> Self {
        Self { stored: Some(stored), ..Self::new(name_of(stored), tool, stored["spec"].clone()) }
    }

    /// With the problems that the server would find in its source's schema, if that was read.
    pub fn compile(&self, catalog: &Catalog) -> Policy {
        let mut policy = policy::compile(&self.name, &self.spec, catalog);
        let Some(Operator { kind, schema: Some(schema), .. }) = &self.tool.operator else { return policy };
        for StatedPath { field, resource, path, leaf } in policy.stated_paths.clone() {
            if resource == kind.resource && !schema.has(&path, leaf) {
                policy.add_problem(Problem::new(field, format!("the schema of {resource} lacks {}", path.as_str())));
            }
        }
        policy
    }

    /// Refuses a setting that would give the policy a problem that it does not have yet.
    pub fn take(&mut self, setting: &Setting, catalog: &Catalog) -> Result<(), String> {
        let before = self.compile(catalog);
        let earlier_spec = self.spec.clone();
        let full_name = |kind: &str| catalog.resolve(kind).map_or(kind.into(), |it| it.resource.to_string());
        let setting = match setting {
            Setting::Add(RESOURCES, kind) => Setting::Add(RESOURCES, full_name(kind)),
            Setting::Drop(RESOURCES, kind) => Setting::Drop(RESOURCES, full_name(kind)),
            other => other.clone(),
        };
        match &setting {
            Setting::Set("observe", value) if *value == false => self.refuse_to_trust()?,
            Setting::Add(RESOURCES, kind) if before.covers(kind) && !role::is_withheld(kind) => return Ok(()),
            Setting::Drop(RESOURCES, kind) if before.covers(kind) => {}
            Setting::Drop(..) if setting.applied_to(&self.spec) == self.spec => {
                self.idle_drops.push(setting);
                return Ok(());
            }
            _ => {}
        }
        if matches!(setting, Setting::Add(RESOURCES, _) | Setting::Drop(RESOURCES, _)) {
            self.spec[RESOURCES] = self.kinds_spelled_out(&before);
        }
        self.spec = setting.applied_to(&self.spec);
        let is_new = |problem: &Problem| before.problems.iter().all(|earlier| earlier.message != problem.message);
        let problem = self.compile(catalog).problems.into_iter().find(is_new);
        // An empty list would stand for the profile's kinds again.
        let has_no_kind = self.spec[RESOURCES] == json!([]) && earlier_spec[RESOURCES] != json!([]);
        if let Some(refusal) = problem.map(|it| it.message).or(has_no_kind.then(|| "no kind would be left".into())) {
            self.spec = earlier_spec;
            return Err(refusal);
        }
        if self.spec != earlier_spec {
            self.settings.push(setting);
        }
        Ok(())
    }

    /// An account that the policy names, and that `init` has found no reason to trust.
    pub fn untrusted_account(&self) -> Option<&String> {
        let is_named = |account: &&String| items(&self.spec["agent"]["serviceAccounts"]).any(|named| named == *account);
        self.tool.untrusted_accounts.iter().find(is_named)
    }

    /// `--observe=false` is the usual step after `--observe`, and must not take a tenant's workload along.
    fn refuse_to_trust(&self) -> Result<(), String> {
        match self.untrusted_account().filter(|_| self.spec["observe"] == true) {
            Some(account) => Err(format!("{account} may be a tenant's, so it must be named with --service-account")),
            None => Ok(()),
        }
    }

    /// Every listed kind is required. So a default kind that our role cannot grant is listed only if it is being served.
    fn kinds_spelled_out(&self, policy: &Policy) -> Value {
        let status = self.stored.map(manifest::status_of);
        let is_served = |resource: &str| {
            status.as_ref().is_some_and(|status| {
                status.ready().is_some_and(|ready| ready.status == "True")
                    && status.warnings.iter().all(|warning| warning.uncovered != resource)
            })
        };
        let is_kept = |it: &&str| !policy.has_default_resources || !role::is_withheld(it) || is_served(it);
        policy.resources.iter().map(|resource| resource.as_str()).filter(is_kept).collect()
    }

    pub fn manifest(&self) -> Value {
        let metadata = manifest::metadata(&self.name, self.stored);
        json!({"apiVersion": crd::API_VERSION, "kind": crd::KIND, "metadata": metadata, "spec": self.spec})
    }
}
