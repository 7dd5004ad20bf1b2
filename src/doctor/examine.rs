//! All the checks, in the order in which their failures are best mended.

use super::check::{Check, Doctor, Finding};
use crate::{
    cluster::{Api, Error},
    inventory::running,
    judge::published::PUBLISHED_RESOURCES,
    object::names,
};

const AS_ADMINISTRATOR: &str = "run this as a cluster administrator";

/// For a check that should not fail just because the caller may not make it.
fn advisory(check: Check) -> Check {
    check.or_else(|error| Ok(Finding::Warn(format!("cannot check: {error}"), AS_ADMINISTRATOR.into())))
}

/// Each check by its name. `home` is the namespace that we are installed in, and `trial` the one for the dry-run write.
pub async fn examine(api: Api, home: String, trial: Option<&str>) -> Result<Vec<(&'static str, Finding)>, Error> {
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
        checks.push(("related resources", doctor.related_resources(kind).await));
    }
    checks.push(("your view", advisory(doctor.sight().await)));
    let unchecked = |error| Finding::Fail(format!("cannot check: {error}"), AS_ADMINISTRATOR.into());
    Ok(checks.into_iter().map(|(name, check)| (name, check.unwrap_or_else(unchecked))).collect())
}
