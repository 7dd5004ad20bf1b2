//! Maintains the MutatingWebhookConfiguration. We own its `rules`, `matchConditions`, `caBundle` and
//! path, and leave the rest to whoever installed it.

mod matching;
pub mod path;

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration, WebhookClientConfig},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use serde_json::{Value, json};
use tokio::{sync::watch, time::sleep};

use super::{Context, RETRY_DELAY, changed, publish, supervisor::Served};
use crate::{
    caller::{NO_PATH, OPEN_PATH},
    cluster::{Error, Mirror, named},
    decision::{KnownPolicies, NamespaceMode},
    decode,
    installation::registration::{Registration, WEBHOOK, kind, label_requirement, query, url},
    object::names,
    shared::DedupedLog,
};
pub use matching::{Matching, Own};

#[derive(Clone, PartialEq)]
pub enum Registered {
    Pending,
    /// The stored configuration has these rules and this match condition.
    With(Matching),
    Failed(String),
}

/// Creates the configuration, or points the installed one at `--webhook-url`. This happens only at
/// start-up, so that a running server does not undo an uninstall.
pub async fn point_at_url(cx: &Context) -> Result<(), Error> {
    // The patch below replaces the whole list of webhooks. That is kept as JSON, so that fields that
    // are newer than our types survive the round trip.
    let Some(mut configuration) = cx.api.list_values(query()).await?.pop() else {
        return cx.api.create_typed("", &new_configuration(cx)).await.map(drop);
    };
    let Some(stored) = decode::from_value(&configuration).ok().and_then(Registration::find) else { return Ok(()) };
    let target = json!(format!("{}{}", base_url(cx), stored.address().1));
    let is_in_other_mode = stored.namespace_mode() != cx.options.namespace_mode;
    let is_due = |webhook: &&mut Value| {
        webhook["name"] == WEBHOOK && (webhook["clientConfig"]["url"] != target || is_in_other_mode)
    };
    let Some(webhook) = configuration["webhooks"].as_array_mut().into_iter().flatten().find(is_due) else {
        return Ok(());
    };
    webhook["clientConfig"] = json!({"url": target, "caBundle": webhook["clientConfig"]["caBundle"]});
    if is_in_other_mode {
        let mut selector = stored.webhook.namespace_selector.unwrap_or_default();
        let terms = selector.match_expressions.get_or_insert_default();
        terms.retain(|term| term.key != names::OPT_IN_LABEL);
        terms.insert(0, label_requirement(cx.options.namespace_mode));
        webhook["namespaceSelector"] = json!(selector);
    }
    let version = &configuration["metadata"]["resourceVersion"];
    let patch = json!({"metadata": {"resourceVersion": version}, "webhooks": configuration["webhooks"]});
    cx.api.patch(&url(), &patch).await.map(drop)
}

/// The leader adds the path.
fn base_url(cx: &Context) -> &str {
    cx.options.webhook_url.as_deref().and_then(|url| url.strip_suffix(OPEN_PATH)).unwrap_or_default()
}

fn new_configuration(cx: &Context) -> MutatingWebhookConfiguration {
    let excluded = cx.shared.world().excluded_namespaces.iter().map(ToString::to_string).collect();
    let not_excluded = LabelSelectorRequirement {
        key: names::NAMESPACE_NAME_LABEL.into(),
        operator: "NotIn".into(),
        values: Some(excluded),
    };
    let opted_in = vec![label_requirement(cx.options.namespace_mode), not_excluded];
    let webhook = MutatingWebhook {
        name: WEBHOOK.into(),
        client_config: WebhookClientConfig { url: Some(format!("{}{NO_PATH}", base_url(cx))), ..Default::default() },
        admission_review_versions: vec!["v1".into()],
        failure_policy: Some("Ignore".into()),
        timeout_seconds: Some(2),
        side_effects: "None".into(),
        reinvocation_policy: Some("IfNeeded".into()),
        namespace_selector: Some(LabelSelector { match_expressions: Some(opted_in), match_labels: None }),
        ..Default::default()
    };
    MutatingWebhookConfiguration { metadata: named(names::PRODUCT), webhooks: Some(vec![webhook]) }
}

/// Never returns. During a rollout the flags of the replicas differ. So a namespace is in while either this
/// replica's flag or the registration says so, and no leader retracts what another replica has just marked.
pub async fn follow_namespace_mode(cx: &Context, mut configuration: watch::Receiver<Mirror>) {
    loop {
        let registered = Registration::from_mirror(&configuration.borrow_and_update()).map(|it| it.namespace_mode());
        let mode = match cx.options.namespace_mode {
            NamespaceMode::OptOut => Some(NamespaceMode::OptOut),
            NamespaceMode::OptIn => registered,
        };
        mode.into_iter().for_each(|mode| cx.update_seen(|world| world.set_namespace_mode(mode)));
        changed(&mut configuration).await;
    }
}

pub async fn run(
    cx: &Context,
    mut served: watch::Receiver<Option<Served>>,
    mut bundle: watch::Receiver<Option<String>>,
    mut configuration: watch::Receiver<Mirror>,
    registered: &watch::Sender<Registered>,
) {
    let mut log = DedupedLog::default();
    loop {
        // Policies that cannot be listed may still exist, and so may the need for their rules.
        let known = served.borrow_and_update().clone().filter(|served| served.known_policies != KnownPolicies::Some);
        let matching = known.map(|served| served.matching);
        let pem = bundle.borrow_and_update().clone();
        let mirror = configuration.borrow_and_update().clone();
        let outcome = match (matching, &mirror.error) {
            (_, Some(error)) if error.is(403) => Err(error.to_string()),
            (Some(matching), None) if mirror.in_sync => reconcile(cx, &mirror, matching, pem, registered).await,
            _ => Ok(None),
        };
        match &outcome {
            Ok(Some(matching)) => publish(registered, Registered::With(matching.clone())),
            Ok(None) => {}
            Err(cause) => publish(registered, Registered::Failed(cause.clone())),
        }
        log.ok_or_warn("cannot register the webhook", outcome);
        tokio::select! {
            () = changed(&mut served) => {}
            () = changed(&mut bundle) => {}
            () = changed(&mut configuration) => {}
            // For a failed write, and for the end of the secret's life.
            () = sleep(RETRY_DELAY) => {}
        }
    }
}

/// Returns `matching` if it is stored already. After an apply it returns `None`, and the next call
/// confirms it: our watch sees the change at about the time that the API server's own watch does.
async fn reconcile(
    cx: &Context,
    mirror: &Mirror,
    matching: Matching,
    bundle: Option<String>,
    registered: &watch::Sender<Registered>,
) -> Result<Option<Matching>, String> {
    let stored = Registration::from_mirror(mirror).ok_or_else(|| {
        format!("the MutatingWebhookConfiguration {} has no webhook {WEBHOOK}; install the manifests", names::PRODUCT)
    })?;
    // The path goes first, so that there are never rules without it.
    if path::reconcile(cx, &stored).await? {
        return Ok(None);
    }
    // An apply that left out a bundle that we applied before would remove it.
    let bundle = bundle.filter(|_| !stored.has_injected_ca()).or_else(|| stored.ca_bundle());
    if bundle == stored.ca_bundle() && matching.is_in(&stored.webhook) {
        if cx.options.namespace_mode == NamespaceMode::OptOut && stored.namespace_mode() == NamespaceMode::OptIn {
            return Err(format!(
                "--all-namespaces needs `{} NotIn [{}]` in the webhook's namespaceSelector; set the chart's allNamespaces",
                names::OPT_IN_LABEL,
                names::OPT_OUT_VALUE
            ));
        }
        return Ok(Some(matching));
    }
    // The old rules may be wanted again before we see that they have gone.
    if matches!(*registered.borrow(), Registered::With(_)) {
        publish(registered, Registered::Pending);
    }
    cx.api.apply(&url(), &own_fields(&stored, &matching, bundle)).await.map_err(|error| error.to_string())?;
    Ok(None)
}

/// A server-side apply takes over every field that it sends. `MutatingWebhook` would always send
/// `sideEffects` and `admissionReviewVersions`, which are the installer's, so this is plain JSON.
fn own_fields(stored: &Registration, matching: &Matching, bundle: Option<String>) -> Value {
    let mut webhook = json!({"name": WEBHOOK, "rules": matching.rules, "matchConditions": [matching.condition]});
    if let Some(pem) = bundle {
        webhook["clientConfig"] = json!({"caBundle": ByteString(pem.into_bytes())});
    }
    // Without the uid, an apply would bring a deleted configuration back.
    let metadata = json!({"name": names::PRODUCT, "uid": stored.metadata.uid});
    json!({"apiVersion": kind().api_version, "kind": kind().kind, "metadata": metadata, "webhooks": [webhook]})
}
