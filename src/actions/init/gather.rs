//! Reads all that the plan goes by.

use anyhow::{Context as _, ensure};
use serde_json::Value;

use super::{Choices, manifest::name_of, role};
use crate::{
    cluster::{Api, Query, found, item},
    decision::NamespaceMode,
    decode::{items, text},
    installation::{rbac::AGGREGATE_LABEL, registration},
    inventory::{
        operator::{self, Operator},
        running::{self, Running},
    },
    object::{Catalog, Kind},
    policy::{
        KNOWN_COPIERS, crd,
        profile::{self, Method},
    },
    syncagent::{self, PUBLISHED_RESOURCES, Publication, publications},
};

/// Which tools the flags are about.
pub enum Scope {
    /// Each known copier that runs in the cluster.
    Running,
    Profile(String),
    /// The operator of a kind, as the user spelled it.
    Owner(String),
}

#[derive(Default)]
pub struct Findings {
    pub catalog: Catalog,
    pub tools: Vec<Tool>,
    /// Set unless the flags named a tool.
    pub is_survey: bool,
    pub policies: Vec<Value>,
    /// Those that an earlier run may have printed.
    pub roles: Vec<Value>,
    /// Of the accounts that the flags name.
    pub absent_accounts: Vec<String>,
    pub namespace_mode: NamespaceMode,
    /// Read only for api-syncagent.
    pub published: Vec<Publication>,
}

#[derive(Default)]
pub struct Tool {
    pub profile: String,
    /// See [`Running`].
    pub accounts: Vec<String>,
    pub untrusted_accounts: Vec<String>,
    pub containers: Vec<(String, Value)>,
    pub operator: Option<Operator>,
}

impl Tool {
    fn running(Running { profile, accounts, untrusted_accounts, containers }: Running) -> Self {
        Self { profile: profile.name.clone(), accounts, untrusted_accounts, containers, operator: None }
    }
}

impl Findings {
    /// The stored policies for a profile and, for `owner`, for one kind.
    pub fn policies_for(&self, profile: &str, owner: Option<&Kind>) -> Vec<&Value> {
        let source_of = |policy: &Value| self.catalog.resolve(text(&policy["spec"]["source"]["resource"])).ok();
        let is_its = |policy: &&Value| {
            policy["spec"]["profile"] == profile && (profile != profile::OWNER || source_of(policy) == owner)
        };
        self.policies.iter().filter(is_its).collect()
    }

    pub fn role_for(&self, policy: &str) -> Option<&Value> {
        self.roles.iter().find(|stored| name_of(stored) == role::name_for(policy))
    }

    /// A built-in profile knows more of its tool than we can find out. A policy that the user has goes first, though.
    fn profile_for_owner(&self, kind: &Kind) -> String {
        let follows_it = |method: &Method| matches!(method, Method::Owner(owner) if owner.resource == kind.resource);
        let known = KNOWN_COPIERS.iter().find(|copier| copier.profile.locators.iter().any(|it| follows_it(&it.method)));
        let known = known.filter(|_| self.policies_for(profile::OWNER, Some(kind)).is_empty());
        known.map_or(profile::OWNER.into(), |copier| copier.profile.name.clone())
    }
}

/// An empty namespace means all of them.
pub async fn gather(api: &Api, scope: &Scope, choices: &Choices, namespace: &str) -> anyhow::Result<Findings> {
    let catalog = api.discover_when_ready().await?;
    let mut findings = Findings { is_survey: matches!(scope, Scope::Running), ..stored(api, catalog).await? };
    findings.absent_accounts = absent(api, &choices.accounts).await?;
    let catalog = &findings.catalog;
    let running = async || running::copiers(api, catalog, namespace).await;
    let tool_of = async |name: String| {
        let has_image = profile::built_in(&name).is_some_and(|profile| !profile.images.is_empty());
        let all = match has_image {
            true if choices.accounts.is_empty() => running().await?,
            // With the accounts given, the workloads only add the copier's settings.
            true => Vec::from_iter(running().await.into_iter().flatten().map(Running::for_its_settings)),
            false => Vec::new(),
        };
        let found = all.into_iter().find(|copier| copier.profile.name == name);
        anyhow::Ok(found.map_or(Tool { profile: name, ..Tool::default() }, Tool::running))
    };
    findings.tools = match scope {
        Scope::Running => running().await?.into_iter().map(Tool::running).collect(),
        Scope::Profile(name) => vec![tool_of(name.clone()).await?],
        Scope::Owner(spelling) => {
            let kind = catalog.resolve(spelling)?;
            ensure!(kind.is_stored, "{} cannot be listed", kind.resource);
            let tool = tool_of(findings.profile_for_owner(kind)).await?;
            let policies = findings.policies_for(&tool.profile, Some(kind));
            let named = policies.iter().flat_map(|policy| items(&policy["spec"]["agent"]["serviceAccounts"]));
            let mut accounts = [&choices.accounts[..], &tool.accounts].concat();
            accounts.extend(named.map(|account| text(account).to_owned()));
            accounts.sort();
            accounts.dedup();
            vec![Tool { operator: Some(operator::examine(api, catalog, kind, &accounts, namespace).await?), ..tool }]
        }
    };
    if let Some(kind) =
        catalog.get(PUBLISHED_RESOURCES).filter(|_| findings.tools.iter().any(|it| it.profile == syncagent::PROFILE))
    {
        findings.published = publications(&api.list_values(Query::new(kind, "")).await.context(PUBLISHED_RESOURCES)?);
    }
    Ok(findings)
}

async fn stored(api: &Api, catalog: Catalog) -> anyhow::Result<Findings> {
    let unknown = |what: &str| format!("cannot read the {what} that exist, and might undo what they say");
    let policies = found(api.list_values(Query::new(&crd::kind(), "")).await).with_context(|| unknown("policies"))?;
    let roles = Query::new(&Kind::guessed("rbac.authorization.k8s.io/v1", "ClusterRole", false), "");
    let roles = found(api.list_values(roles.labelled(AGGREGATE_LABEL)).await).with_context(|| unknown("roles"))?;
    Ok(Findings {
        catalog,
        policies: policies.unwrap_or_default(),
        roles: roles.unwrap_or_default(),
        namespace_mode: registration::namespace_mode(api).await?,
        ..Findings::default()
    })
}

async fn absent(api: &Api, accounts: &[String]) -> anyhow::Result<Vec<String>> {
    let kind = Kind::guessed("v1", "ServiceAccount", true);
    let mut absent = Vec::new();
    for (namespace, name) in accounts.iter().filter_map(|account| account.split_once('/')) {
        if found(api.get_metadata(&item(&kind, namespace, name)).await)?.is_none() {
            absent.push(format!("{namespace}/{name}"));
        }
    }
    Ok(absent)
}
