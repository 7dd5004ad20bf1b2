//! The MutatingWebhookConfiguration that registers us with the API server.

use std::time::Duration;

use k8s_openapi::{
    api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration},
    apimachinery::pkg::apis::meta::v1::{LabelSelectorRequirement, ObjectMeta},
};

use crate::{
    caller::{NO_PATH, OPEN_PATH},
    cluster::{Api, Error, Mirror, Query, found, item, kind_of},
    decision::{NamespaceMode, World},
    object::{Kind, Object, Resource, names, resource_name},
};

pub const WEBHOOK: &str = "mark.kube-provenance.io";
const INJECT_CA_ANNOTATION: &str = "cert-manager.io/inject-ca-from";

pub fn kind() -> Kind {
    kind_of::<MutatingWebhookConfiguration>()
}

pub fn url() -> String {
    item(&kind(), "", names::PRODUCT)
}

pub fn query() -> Query {
    Query::new(&kind(), "").named(names::PRODUCT)
}

/// The namespace that the registration's Service is in. It is the default one for a caller who may not read that.
pub async fn home(api: &Api) -> Result<String, Error> {
    let registration = Registration::if_readable(api).await?;
    Ok(registration.as_ref().and_then(Registration::service_namespace).unwrap_or(names::PRODUCT).into())
}

/// The opt-in, for a caller who may not read the registration.
pub async fn namespace_mode(api: &Api) -> Result<NamespaceMode, Error> {
    Ok(Registration::if_readable(api).await?.map(|found| found.namespace_mode()).unwrap_or_default())
}

/// The namespaces that an installation in `home` covers.
pub async fn opted_in(api: &Api, home: &str) -> Result<Vec<Object>, Error> {
    let world = World { namespace_mode: namespace_mode(api).await?, ..World::new(home) };
    let mut namespaces = api.list_metadata(&Query::new(&Kind::namespace(), "")).await?;
    namespaces.retain(|namespace| world.has_opted_in(&namespace.name, &namespace.labels));
    Ok(namespaces)
}

/// The part of the `namespaceSelector` that goes by our label.
pub fn label_requirement(mode: NamespaceMode) -> LabelSelectorRequirement {
    let (operator, value) = match mode {
        NamespaceMode::OptIn => ("In", names::OPT_IN_VALUE),
        NamespaceMode::OptOut => ("NotIn", names::OPT_OUT_VALUE),
    };
    LabelSelectorRequirement {
        key: names::OPT_IN_LABEL.into(),
        operator: operator.into(),
        values: Some(vec![value.into()]),
    }
}

/// Our webhook, with the metadata of the configuration that holds it.
pub struct Registration {
    pub metadata: ObjectMeta,
    pub webhook: MutatingWebhook,
}

impl Registration {
    /// `None` if there is no configuration, or it lacks our webhook.
    pub async fn get(api: &Api) -> Result<Option<Self>, Error> {
        Ok(found(api.get(&url()).await)?.and_then(Self::find))
    }

    async fn if_readable(api: &Api) -> Result<Option<Self>, Error> {
        Self::get(api).await.or_else(|error| if error.is(403) { Ok(None) } else { Err(error) })
    }

    /// Like `get`, from a mirror of `query`.
    pub fn from_mirror(mirror: &Mirror) -> Option<Self> {
        Self::find(mirror.object().ok()??)
    }

    pub fn find(configuration: MutatingWebhookConfiguration) -> Option<Self> {
        let webhook = configuration.webhooks?.into_iter().find(|webhook| webhook.name == WEBHOOK)?;
        Some(Self { metadata: configuration.metadata, webhook })
    }

    /// In PEM.
    pub fn ca_bundle(&self) -> Option<String> {
        String::from_utf8(self.webhook.client_config.ca_bundle.clone()?.0).ok()
    }

    /// Whether cert-manager maintains the CA bundle.
    pub fn has_injected_ca(&self) -> bool {
        self.metadata.annotations.as_ref().is_some_and(|annotations| annotations.contains_key(INJECT_CA_ANNOTATION))
    }

    /// The URL or the Service's path, split where our own route begins. A proxy may have a prefix before that.
    pub fn address(&self) -> (&str, &str) {
        let config = &self.webhook.client_config;
        let address = config.url.as_deref().or_else(|| config.service.as_ref()?.path.as_deref()).unwrap_or_default();
        let is_route = |at: &usize| {
            let before = &address[..*at];
            let after = &address[at + OPEN_PATH.len()..];
            !before.ends_with('/') && (after.is_empty() || after.starts_with('/'))
        };
        match address.rmatch_indices(OPEN_PATH).map(|(at, _)| at).find(is_route) {
            Some(at) => address.split_at(at),
            None => (address.trim_end_matches('/'), NO_PATH),
        }
    }

    pub fn path(&self) -> &str {
        self.address().1
    }

    pub fn namespace_mode(&self) -> NamespaceMode {
        let selector = self.webhook.namespace_selector.as_ref();
        let terms = selector.and_then(|selector| selector.match_expressions.as_deref()).unwrap_or_default();
        let has = |mode| terms.contains(&label_requirement(mode));
        if has(NamespaceMode::OptOut) && !has(NamespaceMode::OptIn) {
            NamespaceMode::OptOut
        } else {
            NamespaceMode::OptIn
        }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.webhook.timeout_seconds.unwrap_or(10).unsigned_abs().into())
    }

    /// The name that the API server expects in our certificate.
    pub fn host(&self) -> String {
        let config = &self.webhook.client_config;
        let of_service = config.service.as_ref().map(|service| format!("{}.{}.svc", service.name, service.namespace));
        let of_url = || Some(config.url.as_ref()?.parse::<http::Uri>().ok()?.host()?.trim_matches(['[', ']']).into());
        of_service.or_else(of_url).unwrap_or_default()
    }

    /// `None` for a server that is registered by URL.
    pub fn service_namespace(&self) -> Option<&str> {
        Some(&self.webhook.client_config.service.as_ref()?.namespace)
    }

    /// The resources that the webhook marks. We write one rule for each, and put its
    /// subresources after it.
    pub fn resources(&self) -> impl Iterator<Item = Resource> {
        let rules = self.webhook.rules.iter().flatten().filter(|rule| rule.scope.as_deref() != Some("Cluster"));
        rules.filter_map(|rule| {
            Some(resource_name(rule.resources.as_ref()?.first()?, rule.api_groups.as_ref()?.first()?))
        })
    }
}
