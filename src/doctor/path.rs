//! The checks of the path itself: the CRD, the server, its registration, the policies, and a write through all.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::{
    check::{Check, Doctor, Finding, fail},
    stranger::{self, Reception},
};
use crate::{
    caller::is_secret_path,
    cluster::{Error, Query, collection, item},
    decision::NamespaceMode,
    installation::{
        LEASE,
        lease::Seat,
        registration::{self, Registration},
    },
    object::{Kind, names},
    policy::crd,
    tls,
    words::count,
};

const INSTALL: &str = "install the chart or the manifests, as docs/install.md says";
const EXPIRY_WARNING_DAYS: i64 = 7;

fn remedy_for_unready(policy: &str, reason: &str) -> String {
    match reason {
        crd::MISSING_PERMISSION | "NotInSync" => "grant what the check of RBAC names".into(),
        "MissingResource" => format!("install that kind's CRD, or kubectl edit provenancepolicy {policy}"),
        crd::NOT_REGISTERED => INSTALL.into(),
        crd::UNREACHABLE => "let the API server reach the webhook, as docs/managed-clusters.md says".into(),
        _ => format!("correct the named field with kubectl edit provenancepolicy {policy}"),
    }
}

impl Doctor {
    pub(super) fn crd(&self) -> Check {
        match self.catalog.get(&crd::kind().resource) {
            Some(kind) => Ok(Finding::Pass(format!("{} is installed", kind.resource))),
            None => fail("not installed", "kubectl provenance crd | kubectl apply -f -"),
        }
    }

    pub(super) async fn server(&self) -> Check {
        let lease = Seat { api: &self.api, namespace: &self.home, name: LEASE }.get().await?;
        let Some(spec) = lease.and_then(|lease| lease.spec) else {
            return fail(
                format!("no replica has ever led in namespace {}", self.home),
                format!("{INSTALL}, or see {}", self.logs),
            );
        };
        let age = spec.renew_time.map_or(i64::MAX, |time| Timestamp::now().as_second() - time.0.as_second());
        match spec
            .holder_identity
            .filter(|holder| !holder.is_empty() && age <= 2 * i64::from(spec.lease_duration_seconds.unwrap_or(0)))
        {
            Some(holder) => Ok(Finding::Pass(format!("{holder} leads"))),
            None => {
                fail("no replica holds the Lease, so nothing is repaired or released", format!("see {}", self.logs))
            }
        }
    }

    async fn registered_kinds(&self) -> Result<Vec<&Kind>, Error> {
        let registration = Registration::get(&self.api).await?;
        let resources = registration.iter().flat_map(Registration::resources);
        Ok(resources.filter_map(|resource| self.catalog.get(&resource)).collect())
    }

    pub(super) async fn registration(&self) -> Check {
        let Some(registration) = Registration::get(&self.api).await? else {
            return fail(format!("there is no MutatingWebhookConfiguration {}", names::PRODUCT), INSTALL);
        };
        let resources: Vec<_> = registration.resources().filter(|name| self.catalog.get(name).is_some()).collect();
        if resources.is_empty() {
            fail(
                "it has no rules",
                "the server writes them for a valid policy; see the checks of RBAC and the policies",
            )
        } else if registration.webhook.failure_policy.as_deref() == Some("Fail") {
            let problem = "failurePolicy is Fail, so an outage of ours stops the copiers";
            Ok(Finding::Warn(problem.into(), "set it to Ignore".into()))
        } else {
            Ok(Finding::Pass(format!("called for {}", resources.join(", "))))
        }
    }

    pub(super) async fn certificate(&self) -> Check {
        let remedy = format!("the leader publishes the CA, or with --tls-dir its ca.crt; see {}", self.logs);
        let bundle = Registration::get(&self.api).await?.and_then(|found| found.ca_bundle()).unwrap_or_default();
        let expiries = bundle
            .split_inclusive("-----END CERTIFICATE-----")
            .filter_map(|pem| tls::expiry(pem.trim().as_bytes()).ok());
        let Some(seconds) = expiries.max().map(|expiry| expiry - Timestamp::now().as_second()) else {
            return fail("the registration has no usable caBundle", remedy);
        };
        Ok(match seconds / 86_400 {
            _ if seconds <= 0 => Finding::Fail("the registered CA has expired".into(), remedy),
            days @ ..EXPIRY_WARNING_DAYS => {
                Finding::Warn(format!("the registered CA expires within {} days", days + 1), remedy)
            }
            days => Finding::Pass(format!("the registered CA is valid for {days} more days")),
        })
    }

    pub(super) async fn strangers(&self) -> Check {
        let Some(registration) = Registration::get(&self.api).await? else {
            return fail("there is no registration", INSTALL);
        };
        if !is_secret_path(registration.path()) {
            return fail(
                "the registered path has no secret, so the API server is refused too",
                format!("the leader adds one; take the path out of your manifests, and see {}", self.logs),
            );
        }
        Ok(match stranger::call(&self.api, &registration).await {
            Reception::Refused => Finding::Pass("a call that does not come from the API server is refused".into()),
            Reception::Answered => Finding::Fail(
                "a call without the secret path was answered".into(),
                "only --standalone and release 0.1 do that; stop the replica that runs either".into(),
            ),
            Reception::NotReached(cause) => Finding::Warn(
                format!("the registered path is secret, but a call without it could not be tried: {cause}"),
                "it takes the right to create services/proxy, and a route from the API server to the Pods".into(),
            ),
        })
    }

    pub(super) async fn policies(&self) -> Check {
        let stored = self.stored_policies().await?;
        let mut problems = Vec::new();
        let mut remedies = Vec::new();
        let mut warnings = Vec::new();
        for policy in &stored {
            let name = &policy.metadata.name;
            match policy.status().ready().filter(|ready| ready.observed_generation == policy.metadata.generation) {
                None => {
                    problems.push(format!("{name}: no server has reported on it"));
                    remedies.push(format!("see the checks of the server and RBAC, and {}", self.logs));
                }
                Some(ready) if ready.status != "True" => {
                    problems.push(format!("{name}: {}", ready.message));
                    remedies.push(remedy_for_unready(name, &ready.reason));
                }
                Some(_) if !policy.status().warnings.is_empty() => warnings.push(name.as_str()),
                Some(_) => {}
            }
        }
        Ok(if stored.is_empty() {
            Finding::Fail("there are none".into(), "kubectl provenance init | kubectl apply -f -".into())
        } else if !problems.is_empty() {
            remedies.dedup();
            Finding::Fail(problems.join("; "), remedies.join("; "))
        } else if !warnings.is_empty() {
            Finding::Warn(
                format!("ready, with warnings: {}", warnings.join(", ")),
                "read them with kubectl get provenancepolicies -o wide".into(),
            )
        } else {
            Finding::Pass(format!("{} ready", stored.len()))
        })
    }

    pub(super) async fn namespaces(&self) -> Check {
        let number = self.opted_in().await?.len();
        if registration::namespace_mode(&self.api).await? == NamespaceMode::OptOut {
            return Ok(Finding::Pass(format!("all that have not opted out: {number} now")));
        }
        match number {
            0 => fail(
                "none has opted in",
                format!("kubectl label namespace NAME {}={}", names::OPT_IN_LABEL, names::OPT_IN_VALUE),
            ),
            number => Ok(Finding::Pass(format!("{} opted in", count(number, "has", "have")))),
        }
    }

    /// Forges one of our keys in a dry run. Only a working webhook takes it off again.
    pub(super) async fn round_trip(&self, namespace: Option<&str>) -> Check {
        let opted_in = self.opted_in().await?;
        let kinds = self.registered_kinds().await?;
        let Some(namespace) =
            opted_in.iter().find(|ns| namespace.is_none_or(|wanted| *ns == wanted)).filter(|_| !kinds.is_empty())
        else {
            return fail(
                "it takes a ready policy and a namespace that has opted in",
                "mend the other checks, or choose a namespace with -n",
            );
        };
        let forged = json!({"annotations": {names::AGENT: names::PROBING_AGENT}});
        let needs_no_spec =
            |kind: &&&Kind| ["configmaps", "secrets", "serviceaccounts"].contains(&kind.resource.as_str());
        let written = if let Some(kind) = kinds.iter().find(needs_no_spec) {
            let mut body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": forged});
            body["metadata"]["generateName"] = "kube-provenance-doctor-".into();
            self.api.create(&format!("{}?dryRun=All", collection(kind, namespace)), &body).await
        } else {
            let Some(url) = self.any_object(&kinds, namespace).await? else {
                return Ok(Finding::Warn(
                    format!("namespace {namespace} has no object of a marked kind to try"),
                    "choose another with -n".into(),
                ));
            };
            self.api.dry_run_patch(&url, &json!({"metadata": forged})).await
        };
        let remedy = format!(
            "the API server must reach the webhook and trust its certificate; check NetworkPolicies, firewalls and {}",
            self.logs
        );
        match written {
            Ok(object) if object["metadata"]["annotations"][names::AGENT] == names::PROBING_AGENT => {
                fail(format!("a dry-run write in {namespace} was not patched"), remedy)
            }
            Ok(_) => Ok(Finding::Pass(format!("a dry-run write in {namespace} was patched"))),
            Err(error) if error.is(500) => fail(format!("a dry-run write in {namespace} failed: {error}"), remedy),
            Err(error) => Err(error),
        }
    }

    async fn any_object(&self, kinds: &[&Kind], namespace: &str) -> Result<Option<String>, Error> {
        for kind in kinds {
            let objects = self.api.list_metadata(&Query::new(kind, namespace)).await?;
            if let Some(object) = objects.iter().find(|object| !object.is_passed_through(kind)) {
                return Ok(Some(item(kind, namespace, &object.name)));
            }
        }
        Ok(None)
    }
}
