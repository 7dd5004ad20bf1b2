//! All the checks, in the order in which their failures are best mended.

use super::{
    check::{Check, Doctor, Finding},
    kcp_provider,
};
use crate::{
    cluster::{Api, Error, Query},
    inventory::{Kcp, running},
    object::names,
    syncagent::{PUBLISHED_RESOURCES, publications},
};

const AS_ADMINISTRATOR: &str = "run this as a cluster administrator";

/// For a check that should not fail just because the caller may not make it.
fn advisory(check: Check) -> Check {
    check.or_else(|error| Ok(Finding::Warn(format!("cannot check: {error}"), AS_ADMINISTRATOR.into())))
}

/// Each check by its name. `home` is the namespace that we are installed in, and `trial` the one for the dry-run write.
pub async fn examine(
    api: Api,
    home: String,
    trial: Option<&str>,
    kcp: Option<&Kcp>,
) -> Result<Vec<(&'static str, Finding)>, Error> {
    let catalog = api.discover_when_ready().await?;
    let doctor = Doctor { logs: format!("kubectl logs -n {home} deployment/{}", names::PRODUCT), api, catalog, home };
    let mut checks = vec![
        ("CRD", doctor.crd()),
        ("server", doctor.server().await),
        ("registration", doctor.registration().await),
        ("certificate", doctor.certificate().await),
        ("strangers", doctor.strangers().await),
        ("CA Secret", advisory(doctor.ca().await)),
        ("sealing key", advisory(doctor.key().await)),
        ("records", advisory(doctor.records().await)),
        ("RBAC", doctor.rbac().await),
        ("policies", doctor.policies().await),
        ("namespaces", doctor.namespaces().await),
        ("round trip", doctor.round_trip(trial).await),
    ];
    match running::copiers(&doctor.api, &doctor.catalog, "").await {
        Ok(running) => checks.extend([
            ("accounts", advisory(doctor.accounts(&running).await)),
            ("copiers", advisory(doctor.copiers(&running).await)),
        ]),
        Err(error) => checks.push(("copiers", advisory(Err(error)))),
    }
    checks.push(("writers", advisory(doctor.writers().await)));
    if let Some(kind) = doctor.catalog.get(PUBLISHED_RESOURCES) {
        match doctor.api.list_values(Query::new(kind, "")).await.map(|stored| publications(&stored)) {
            Ok(published) if published.is_empty() => {}
            Ok(published) => {
                checks.push(("synced kinds", doctor.synced_kinds(&published).await));
                checks.push(("related resources", doctor.related_resources(&published).await));
                checks.extend(
                    kcp.is_none_or(|kcp| kcp.offers.is_empty()).then(|| ("kcp-provider", kcp_provider::unchecked())),
                );
            }
            Err(error) => checks.push(("related resources", Err(error))),
        }
    }
    for (api, offer) in kcp.iter().flat_map(|kcp| kcp.offers.iter().map(|offer| (&kcp.api, offer))) {
        checks.push(("kcp-provider", kcp_provider::check(api, offer).await));
    }
    checks.push(("your view", advisory(doctor.sight().await)));
    let unchecked = |error| Finding::Fail(format!("cannot check: {error}"), AS_ADMINISTRATOR.into());
    Ok(checks.into_iter().map(|(name, check)| (name, check.unwrap_or_else(unchecked))).collect())
}
