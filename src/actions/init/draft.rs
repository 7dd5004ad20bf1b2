//! One policy on its way to being printed: as it is stored, or as a tool's first one begins.

use anyhow::{Context as _, bail, ensure};
use serde_json::{Value, json};

use super::{
    Choices, Note, Setting,
    gather::{Findings, Tool},
    manifest::{self, name_of},
    owner, role,
};
use crate::{
    inventory::operator::Operator,
    object::{Catalog, names},
    policy::{self, EVERYONE, KNOWN_COPIERS, Policy, Problem, StatedPath, crd, profile},
};

pub struct Draft<'a> {
    pub name: String,
    pub tool: &'a Tool,
    pub stored: Option<&'a Value>,
    pub spec: Value,
    /// Those that made a difference.
    pub settings: Vec<Setting>,
}

impl<'a> Draft<'a> {
    pub fn of_stored(tool: &'a Tool, stored: &'a Value) -> Self {
        Self {
            name: name_of(stored).into(),
            tool,
            stored: Some(stored),
            spec: stored["spec"].clone(),
            settings: Vec::new(),
        }
    }

    pub fn first_for(
        tool: &'a Tool,
        choices: &Choices,
        findings: &Findings,
        notes: &mut Vec<Note>,
    ) -> anyhow::Result<Self> {
        let mut spec = json!({"profile": tool.profile, "mode": "private"});
        json_patch::merge(&mut spec, &agent(tool, choices, notes)?);
        let mut names = vec![tool.profile.clone()];
        if let Some(operator) = tool.operator.as_ref().filter(|_| tool.profile == profile::OWNER) {
            json_patch::merge(&mut spec, &source_and_children(operator, choices)?);
            names = vec![operator.kind.plural().into(), operator.kind.resource.replace('.', "-")];
        }
        let is_free = |name: &&String| findings.policies.iter().all(|stored| name_of(stored) != *name);
        let name = names.iter().filter(|name| names::is_dns_label(name)).find(is_free).with_context(|| {
            format!("the policy {} is for another tool; write this one by hand, under another name", names[0])
        })?;
        let mut draft = Self { name: name.clone(), tool, stored: None, spec, settings: Vec::new() };
        // A selector that finds only the versions of tomorrow is not what anyone comes for.
        if draft.compile(&findings.catalog).has_numbered_versions() {
            draft.spec["backfill"] = true.into();
        }
        match draft.compile(&findings.catalog).problems.first() {
            Some(problem) => bail!("no policy for {} can work in this cluster: {}", tool.profile, problem.message),
            None => Ok(draft),
        }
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
        let full_name =
            |spelling: &str| catalog.resolve(spelling).map_or(spelling.into(), |it| it.resource.to_string());
        let setting = match setting {
            Setting::Add(RESOURCES, kind)
                if before.covers(&full_name(kind)) && !role::is_withheld(&full_name(kind)) =>
            {
                return Ok(());
            }
            Setting::Drop(RESOURCES, kind) if !before.covers(&full_name(kind)) => return Ok(()),
            Setting::Add(RESOURCES, kind) => Setting::Add(RESOURCES, full_name(kind)),
            Setting::Drop(RESOURCES, kind) => Setting::Drop(RESOURCES, full_name(kind)),
            other => other.clone(),
        };
        if matches!(setting, Setting::Add(RESOURCES, _) | Setting::Drop(RESOURCES, _)) {
            self.spec[RESOURCES] = self.kinds_spelled_out(&before);
        }
        self.spec = setting.applied_to(&self.spec);
        let problem = self.compile(catalog).problems.into_iter().find(|problem| !before.problems.contains(problem));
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

pub const RESOURCES: &str = "resources";

/// The part of a spec that says whose writes are copies.
fn agent(tool: &Tool, choices: &Choices, notes: &mut Vec<Note>) -> anyhow::Result<Value> {
    let Tool { profile, accounts, untrusted_accounts, .. } = tool;
    let accounts = if choices.accounts.is_empty() { accounts } else { &choices.accounts };
    if !untrusted_accounts.is_empty() {
        let consequence = if accounts.is_empty() { "so the policy only observes" } else { "so it is left out" };
        let untrusted = untrusted_accounts.join(", ");
        notes.push(Note::Warning(format!(
            "{untrusted} runs {profile} but may not read other namespaces, {consequence}"
        )));
    }
    // Such a tool is a command, which runs as whoever calls it.
    let has_no_account = KNOWN_COPIERS.iter().any(|it| it.profile.name == *profile && it.has_numbered_versions());
    Ok(if !accounts.is_empty() {
        json!({"agent": {"serviceAccounts": accounts}})
    } else if !untrusted_accounts.is_empty() {
        json!({"agent": {"serviceAccounts": untrusted_accounts}, "observe": true})
    } else if has_no_account {
        json!({"agent": {"groups": [EVERYONE]}})
    } else if tool.operator.is_some() {
        bail!("name the operator's account with --service-account NAMESPACE/NAME")
    } else {
        bail!("found no workload that runs {profile}; name its account with --service-account NAMESPACE/NAME")
    })
}

fn source_and_children(operator: &Operator, choices: &Choices) -> anyhow::Result<Value> {
    let mut children = owner::children(operator);
    let named = choices.settings.iter().filter_map(|setting| match setting {
        Setting::Add(RESOURCES, kind) => Some(kind.into()),
        _ => None,
    });
    // The children that exist say nothing for an account that can have made none of them.
    if !children.iter().any(|child| operator.creatable.contains(child)) {
        children = named.collect();
    }
    ensure!(
        !children.is_empty(),
        "{} may create nothing that could be a child of {}; check the account, or name the kinds with --resource",
        choices.accounts.join(", "),
        operator.kind.resource
    );
    let template_path = owner::template_path(operator);
    let source =
        json!({"resource": operator.kind.resource, "templatePath": template_path.as_ref().map(|it| it.as_str())});
    Ok(json!({RESOURCES: children, "source": source}))
}
