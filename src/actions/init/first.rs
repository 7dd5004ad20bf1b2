//! The policy for a tool that has none yet, before the flags.

use anyhow::{Context as _, bail, ensure};
use serde_json::{Value, json};

use super::{
    Choices, Note, Setting,
    choices::RESOURCES,
    draft::Draft,
    gather::{Findings, Tool},
    manifest::name_of,
    owner, published,
};
use crate::{
    inventory::operator::Operator,
    object::names,
    policy::{EVERYONE, KNOWN_COPIERS, profile},
    syncagent,
};

pub fn first_policy<'a>(
    tool: &'a Tool,
    choices: &Choices,
    findings: &Findings,
    notes: &mut Vec<Note>,
) -> anyhow::Result<Draft<'a>> {
    let mut spec = json!({"profile": tool.profile, "mode": "private"});
    json_patch::merge(&mut spec, &agent(tool, choices, notes)?);
    let mut names = vec![tool.profile.clone()];
    if let Some(operator) = tool.operator.as_ref().filter(|_| tool.profile == profile::OWNER) {
        json_patch::merge(&mut spec, &source_and_children(operator, choices)?);
        names = vec![operator.kind.plural().into(), operator.kind.resource.replace('.', "-")];
    }
    let copied = published::copied_kinds(findings);
    if tool.profile == syncagent::PROFILE && !copied.is_empty() {
        spec[RESOURCES] = json!(copied);
    }
    let is_free = |name: &&String| findings.policies.iter().all(|stored| name_of(stored) != *name);
    let name = names.iter().filter(|name| names::is_dns_label(name)).find(is_free).with_context(|| {
        format!("the policy {} is for another tool; write this one by hand, under another name", names[0])
    })?;
    let mut draft = Draft::new(name, tool, spec);
    let policy = draft.compile(&findings.catalog);
    if let Some(problem) = policy.problems.first() {
        bail!("no policy for {} can work in this cluster: {}", tool.profile, problem.message);
    }
    // Or the selector would find nothing until a Secret next changes.
    if policy.has_numbered_versions() {
        draft.spec["backfill"] = true.into();
    }
    Ok(draft)
}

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
        bail!(
            "found no workload that runs {profile}; leave out any -n, or name its account with --service-account NAMESPACE/NAME"
        )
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
