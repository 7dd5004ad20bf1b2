//! From the flags and the findings to the objects to print. No I/O.

use anyhow::{bail, ensure};
use serde_json::{Value, json};

use super::{
    Choices, Note, Setting,
    choices::ACCOUNTS,
    draft::Draft,
    first::first_policy,
    gather::{Findings, Tool},
    manifest::{name_of, status_of},
    notes, owner, published,
    role::{self, Needs},
    territory::follow_the_copier,
};
use crate::{
    decode::items,
    object::{Catalog, Map},
    policy::{self, EVERYONE, User, crd},
    words::listed,
};

#[derive(Default)]
pub struct Plan {
    pub roles: Vec<Value>,
    pub policies: Vec<Value>,
    pub notes: Vec<Note>,
}

pub fn plan(choices: &Choices, findings: &Findings) -> anyhow::Result<Plan> {
    let mut plan = Plan::default();
    let absent = findings.absent_accounts.iter();
    plan.notes.extend(absent.map(|account| Note::Warning(format!("the ServiceAccount {account} does not exist"))));
    let mut drafts = Vec::new();
    for tool in &findings.tools {
        match drafts_for(tool, choices, findings, &mut plan.notes) {
            // One tool's trouble is no reason to leave the others without a policy.
            Err(error) if findings.is_survey => plan.notes.push(Note::Warning(error.to_string())),
            of_tool => drafts.extend(of_tool?),
        }
    }
    plan.notes.extend(drafts.iter_mut().flat_map(|draft| follow_the_copier(draft, &findings.catalog)));
    for setting in choices.settings.iter().filter(|_| !findings.tools.is_empty()) {
        plan.notes.extend(offer(setting, &mut drafts, &findings.catalog)?);
    }
    drafts.iter().for_each(|draft| plan.add(draft, findings));
    plan.notes.extend(published::notes(findings));
    if findings.is_survey {
        let is_other = |stored: &&Value| drafts.iter().all(|draft| draft.name != name_of(stored));
        findings.policies.iter().filter(is_other).for_each(|stored| plan.add_missing_role(stored, findings));
    }
    Ok(plan)
}

/// The tool's stored policies, or else its first.
fn drafts_for<'a>(
    tool: &'a Tool,
    choices: &Choices,
    findings: &'a Findings,
    notes: &mut Vec<Note>,
) -> anyhow::Result<Vec<Draft<'a>>> {
    let stored = findings.policies_for(&tool.profile, tool.operator.as_ref().map(|operator| &operator.kind));
    if stored.is_empty() {
        return Ok(vec![first_policy(tool, choices, findings, notes)?]);
    }
    let mut drafts = Vec::from_iter(stored.into_iter().map(|stored| Draft::of_stored(tool, stored)));
    // The user may have taken such an account out, and any tenant can run the image.
    let is_named = |account: &String| {
        drafts.iter().any(|it| it.compile(&findings.catalog).identities.include(&User::of_account(account)))
    };
    for account in tool.accounts.iter().filter(|account| !is_named(account)) {
        let profile = &tool.profile;
        notes.push(Note::Warning(format!(
            "{profile} also runs as {account}, which no policy names; \
             to trust it, add --profile {profile} --service-account {account}"
        )));
    }
    narrow_to_accounts(&mut drafts, &choices.accounts, &findings.catalog)?;
    Ok(drafts)
}

/// Of several policies, those that name one of the accounts are meant. They get the other accounts too.
fn narrow_to_accounts(drafts: &mut Vec<Draft<'_>>, accounts: &[String], catalog: &Catalog) -> anyhow::Result<()> {
    if drafts.len() > 1 && !accounts.is_empty() {
        let names = Vec::from_iter(drafts.iter().map(|draft| draft.name.as_str())).join(", ");
        let is_chosen = |account: &Value| accounts.iter().any(|chosen| account == chosen);
        drafts.retain(|draft| items(&draft.spec["agent"]["serviceAccounts"]).any(is_chosen));
        ensure!(
            !drafts.is_empty(),
            "the policies {names} are all for this tool; to pick one, also name an account that it has"
        );
    }
    for account in accounts {
        offer(&Setting::Add(ACCOUNTS, account.clone()), drafts, catalog)?;
    }
    // Beside a group for everyone, an account would change nothing.
    let is_for_everyone = |draft: &Draft<'_>| draft.spec["agent"]["groups"] == json!([EVERYONE]);
    if !accounts.is_empty() && drafts.iter().any(is_for_everyone) {
        offer(&Setting::Drop("agent.groups", EVERYONE.into()), drafts, catalog)?;
    }
    Ok(())
}

/// Gives the setting to each policy that can have it. It is an error if none can.
fn offer(setting: &Setting, drafts: &mut [Draft<'_>], catalog: &Catalog) -> anyhow::Result<Vec<Note>> {
    let mut refusals = Vec::new();
    for draft in drafts.iter_mut() {
        if let Err(reason) = draft.take(setting, catalog) {
            refusals.push(format!("policy {} cannot have {setting}: {reason}", draft.name));
        }
    }
    if !refusals.is_empty() && refusals.len() == drafts.len() {
        bail!("{}", refusals.join("; "));
    }
    Ok(refusals.into_iter().map(Note::Info).collect())
}

fn lacks_permission(stored: &Value) -> bool {
    status_of(stored).ready().is_some_and(|ready| ready.reason == crd::MISSING_PERMISSION)
}

impl Plan {
    fn add(&mut self, draft: &Draft<'_>, findings: &Findings) {
        let policy = draft.compile(&findings.catalog);
        let name = &draft.name;
        if let Some(operator) = &draft.tool.operator {
            let propagates = Map::BOTH.iter().any(|&map| !policy.propagate[map].is_empty());
            self.notes.extend(owner::about_children(operator, &policy.resources));
            if !policy.template_paths.is_empty() {
                self.notes.extend(owner::about_template(operator, &policy.template_paths, propagates));
            }
        }
        if draft.stored.is_some() {
            let changes = Vec::from_iter(draft.settings.iter().map(Setting::to_string)).join(", ");
            self.notes.push(Note::Info(match changes.is_empty() {
                true => format!("policy {name} exists, and stays as it is"),
                false => format!("policy {name} exists, and will have {changes}"),
            }));
        }
        self.notes.extend(notes::about_policy(&policy, draft));
        let mut needs = role::needs(&policy);
        // A stored policy that does without some right may be meant to. It gets only those that the flags call for.
        if let Some(stored) = draft.stored.filter(|stored| !lacks_permission(stored)) {
            let earlier = role::needs(&policy::compile(name, &stored["spec"], &findings.catalog));
            needs.retain(|resource, verbs| earlier.get(resource) < Some(verbs));
        }
        self.add_role(name, &needs, findings);
        self.policies.push(draft.manifest());
    }

    fn add_role(&mut self, policy: &str, needs: &Needs, findings: &Findings) {
        let stored = findings.role_for(policy);
        let Some(role) = role::role(policy, needs, stored, &findings.catalog) else { return };
        let is_policy_stored = findings.policies.iter().any(|it| name_of(it) == policy);
        if is_policy_stored && stored.is_none_or(|stored| stored["rules"] != role["rules"]) {
            let kinds = listed(&Vec::from_iter(needs.keys()));
            self.notes.push(Note::Info(format!(
                "the role {} will grant what policy {policy} needs on {kinds}",
                name_of(&role)
            )));
        }
        self.roles.push(role);
    }

    /// For a policy that someone wrote by hand, of a tool that was not found.
    fn add_missing_role(&mut self, stored: &Value, findings: &Findings) {
        if lacks_permission(stored) {
            let name = name_of(stored);
            self.add_role(name, &role::needs(&policy::compile(name, &stored["spec"], &findings.catalog)), findings);
        }
    }
}
