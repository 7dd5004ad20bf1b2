//! Whether the `kcp-provider` of an export is at work, with a provider's own rights.

use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use super::check::{Check, Finding, fail};
use crate::{
    cluster::{Api, Error, Query, kcp::Offer},
    installation::lease::Seat,
    object::{Object, names},
    syncagent::marks::{command_to_free, lease_name},
    words::{count, listed},
};

const LONG_WAIT_SECONDS: i64 = 300;

/// An object with this export's finalizer.
struct Held {
    /// The arguments for `trace`.
    target: String,
    waited_seconds: Option<i64>,
}

pub fn unchecked() -> Check {
    let remedy = "add --kcp-context CONTEXT --kcp-export SLICE";
    Ok(Finding::Warn("not checked; while it is down, consumers' deletions wait".into(), remedy.into()))
}

/// `api` is for the provider's workspace.
pub async fn check(api: &Api, offer: &Offer) -> Check {
    let name = &offer.name;
    if let Some(outage) = offer.outages.first() {
        return fail(
            format!("{name}: a shard cannot be read: {outage}"),
            "bring it back; its workspaces wait until then",
        );
    }
    let held = held_objects(offer).await?;
    let waiting = Vec::from_iter(held.iter().filter(|it| it.waited_seconds.is_some()));
    let holder = Seat { api, namespace: api.default_namespace(), name: &lease_name(name) }.live_holder().await?;
    let longest =
        waiting.iter().max_by_key(|it| it.waited_seconds).filter(|it| it.waited_seconds > Some(LONG_WAIT_SECONDS));
    let withholding = withholding_workspaces(offer);
    let objects = count(held.len(), "object", "objects");
    Ok(match (holder, longest) {
        (None, _) if held.is_empty() => Finding::Warn(
            format!("{name}: it is not running, and holds nothing"),
            "install it, as docs/kcp.md says".into(),
        ),
        (None, _) => Finding::Fail(
            format!(
                "{name}: no replica renews the Lease; it holds {objects}, and {} for it",
                count(waiting.len(), "deletion waits", "deletions wait")
            ),
            format!("start it, or let go of all with `kube-provenance kcp-provider {name} --release`"),
        ),
        (Some(_), Some(longest)) => Finding::Warn(
            format!("{name}: a deletion has waited for over {} minutes", LONG_WAIT_SECONDS / 60),
            format!("kubectl provenance explain {}, with these flags", longest.target),
        ),
        (Some(_), None) if !withholding.is_empty() => Finding::Warn(
            format!(
                "{name}: a claim is not accepted in {}, so what we held there is out of reach",
                listed(&withholding)
            ),
            format!("the consumer accepts it, or runs `{}`", command_to_free("")),
        ),
        (Some(holder), None) => Finding::Pass(format!("{name}: {holder} leads, and holds {objects}")),
    })
}

async fn held_objects(offer: &Offer) -> Result<Vec<Held>, Error> {
    let export = &offer.slice.export;
    let now = Timestamp::now().as_second();
    let mut held = Vec::new();
    for shard in &offer.shards {
        for kind in shard.catalog.kinds.iter().filter(|kind| export.own.contains(&kind.resource) || export.claims(kind))
        {
            let describe = |Object { namespace, name, annotations, deleted_at, .. }: Object| {
                let workspace = annotations.get(names::KCP_CLUSTER).cloned().unwrap_or_default();
                let place = if namespace.is_empty() { String::new() } else { format!(" -n {namespace}") };
                let target = format!("{}/{name}{place} --workspace {workspace}", kind.resource);
                Held { target, waited_seconds: deleted_at.map(|since| now - i64::from(since.get())) }
            };
            let objects = shard.api.all_workspaces().list_metadata(&Query::new(kind, "")).await?.into_iter();
            held.extend(objects.filter(|it| it.finalizers.iter().any(|name| export.prefix.owns(name))).map(describe));
        }
    }
    Ok(held)
}

fn withholding_workspaces(offer: &Offer) -> Vec<&SmolStr> {
    let mut workspaces = Vec::new();
    for shard in &offer.shards {
        let claimed = || shard.catalog.kinds.iter().filter(|kind| offer.slice.export.claims(kind));
        let lacking =
            shard.bindings.iter().filter(|(_, claims)| claimed().any(|kind| !claims.contains_key(&kind.resource)));
        workspaces.extend(lacking.map(|(workspace, _)| workspace));
    }
    workspaces
}
