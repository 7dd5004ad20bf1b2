//! The client, and its calls for one object.

use std::{sync::Arc, time::Duration};

use http::{Method, Request, Response, header};
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    connection::{Connection, Retries},
    error::{Error, found},
};
use crate::{
    decode,
    object::{Envelope, Object, names},
};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// Priority and Fairness can queue a call for 15 s before it starts.
pub(super) const RESPONSE_TIMEOUT: Duration = Duration::from_secs(25);

pub(super) const JSON: &str = "application/json";

pub(super) const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub(super) const MERGE_PATCH: &str = "application/merge-patch+json";

#[derive(Clone)]
pub struct Api {
    connection: Arc<Connection>,
    retries: Retries,
    pub url: http::Uri,
    /// Takes the place of each of our own limits on a call.
    pub(super) request_timeout: Option<Duration>,
    /// Goes before every path.
    prefix: String,
    /// Carries the news of a restore of etcd from the caller that notices it to every watch.
    pub(super) restores: tokio::sync::watch::Sender<Option<Error>>,
}

impl Api {
    pub fn new(mut config: kube::Config) -> Result<Self, Error> {
        // On the connection, this would also end a quiet watch.
        let request_timeout = config.read_timeout.take();
        config.connect_timeout = Some(request_timeout.unwrap_or(CALL_TIMEOUT));
        Ok(Self {
            url: config.cluster_url.clone(),
            connection: Connection::open(config)?.into(),
            retries: Retries::WhenAsked,
            request_timeout,
            prefix: String::new(),
            restores: Default::default(),
        })
    }

    /// For the kcp workspace that the URL names. [`Self::workspace`] then leads to the others on that server.
    pub fn in_kcp(mut config: kube::Config) -> Result<Self, Error> {
        let url = config.cluster_url.to_string();
        let (root, own) = url.split_at(url.find("/clusters/").unwrap_or(url.len()));
        config.cluster_url = root.parse().map_err(|error| Error::unreachable(&error))?;
        Ok(Self { prefix: own.trim_end_matches('/').into(), ..Self::new(config)? })
    }

    /// Another server that takes the same credentials.
    pub fn at(&self, url: &str) -> Result<Self, Error> {
        let url: http::Uri = url.parse().map_err(|error| Error::unreachable(&error))?;
        let connection = self.connection.to(url.clone())?.into();
        Ok(Self { connection, url, prefix: String::new(), restores: Default::default(), ..self.clone() })
    }

    /// For a call whose answer is worth nothing later, or whose failure the caller must learn at once.
    pub fn without_retries(&self) -> Self {
        Self { retries: Retries::Never, ..self.clone() }
    }

    /// One workspace of a kcp server. `None` unless `id` has the form of a logical cluster's name, so
    /// that a tenant's text cannot lead to another path, or to all workspaces.
    pub fn workspace(&self, id: &str) -> Option<Self> {
        names::is_dns_label(id).then(|| Self { prefix: format!("/clusters/{id}"), ..self.clone() })
    }

    /// The same by a path such as `root:org:team`.
    pub fn workspace_at(&self, path: &str) -> Option<Self> {
        path.split(':').all(names::is_dns_label).then(|| Self { prefix: format!("/clusters/{path}"), ..self.clone() })
    }

    pub fn all_workspaces(&self) -> Self {
        Self { prefix: "/clusters/*".into(), ..self.clone() }
    }

    pub fn default_namespace(&self) -> &str {
        &self.connection.config.default_namespace
    }

    /// Resolves once the headers of a successful response are in.
    pub(super) async fn open(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Response<Body>, Error> {
        let request = || self.request(method.clone(), url, accept, body);
        let response =
            self.connection.send(request, self.retries, self.request_timeout.unwrap_or(RESPONSE_TIMEOUT)).await?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(Error::from_status(
                status.as_u16(),
                &self.within(CALL_TIMEOUT, response.into_body().collect_bytes()).await?,
            )),
        }
    }

    fn request(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Request<Body>, Error> {
        let mut request =
            Request::builder().method(method).uri(format!("{}{url}", self.prefix)).header(header::ACCEPT, accept);
        request = request.header(header::USER_AGENT, concat!("kube-provenance/", env!("CARGO_PKG_VERSION")));
        if let Some((content_type, _)) = body {
            request = request.header(header::CONTENT_TYPE, content_type);
        }
        let bytes = body.map(|(_, value)| value.to_string().into_bytes()).unwrap_or_default();
        request.body(Body::from(bytes)).map_err(|error| Error::unreachable(&error))
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<T, Error> {
        let response = self.open(method, url, accept, body).await?;
        Ok(decode::from_slice(&self.within(CALL_TIMEOUT, response.into_body().collect_bytes()).await?)?)
    }

    pub async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, Error> {
        self.call(Method::GET, url, JSON, None).await
    }

    pub async fn get_metadata(&self, url: &str) -> Result<Object, Error> {
        Ok(self.get_metadata_as::<Envelope>(url).await?.metadata)
    }

    pub async fn get_metadata_as<T: DeserializeOwned>(&self, url: &str) -> Result<T, Error> {
        self.call(Method::GET, url, METADATA, None).await
    }

    pub async fn create(&self, url: &str, body: &Value) -> Result<Value, Error> {
        self.call(Method::POST, url, JSON, Some((JSON, body))).await
    }

    /// A merge patch under our field manager. Only metadata comes back.
    pub async fn patch(&self, url: &str, patch: &Value) -> Result<Object, Error> {
        self.patch_as(names::PRODUCT, url, patch).await
    }

    pub async fn patch_as(&self, field_manager: &str, url: &str, patch: &Value) -> Result<Object, Error> {
        let url =
            format!("{url}?{}", serde_urlencoded::to_string([("fieldManager", field_manager)]).unwrap_or_default());
        Ok(self.call::<Envelope>(Method::PATCH, &url, METADATA, Some((MERGE_PATCH, patch))).await?.metadata)
    }

    /// A strategic merge patch, which can change one item of a list.
    pub async fn patch_strategically(&self, url: &str, patch: &Value) -> Result<(), Error> {
        let url = format!("{url}?fieldManager={}", names::PRODUCT);
        let body = Some(("application/strategic-merge-patch+json", patch));
        self.call::<Envelope>(Method::PATCH, &url, METADATA, body).await.map(drop)
    }

    pub async fn dry_run_patch(&self, url: &str, patch: &Value) -> Result<Value, Error> {
        self.call(Method::PATCH, &format!("{url}?dryRun=All"), METADATA, Some((MERGE_PATCH, patch))).await
    }

    /// The whole object comes back.
    pub async fn dry_run_patch_as(&self, field_manager: &str, url: &str, patch: &Value) -> Result<Value, Error> {
        let url = format!("{url}?dryRun=All&fieldManager={field_manager}");
        self.without_retries().call(Method::PATCH, &url, JSON, Some((MERGE_PATCH, patch))).await
    }

    /// A forced server-side apply under our field manager.
    pub async fn apply(&self, url: &str, body: &Value) -> Result<Value, Error> {
        let url = format!("{url}?fieldManager={}&force=true", names::PRODUCT);
        self.call(Method::PATCH, &url, JSON, Some(("application/apply-patch+yaml", body))).await
    }

    /// Succeeds if the object is gone already.
    pub async fn delete(&self, url: &str) -> Result<(), Error> {
        found(self.open(Method::DELETE, url, JSON, None).await).map(drop)
    }

    /// Deletes this very version of the object, and answers 409 if it has changed. Returns it if finalizers hold it.
    /// A retry would act on old checks, and so would a call that had been queued for long.
    pub async fn delete_exactly(&self, url: &str, uid: &str, resource_version: &str) -> Result<Option<Object>, Error> {
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": {"uid": uid, "resourceVersion": resource_version},
            "propagationPolicy": "Background",
        });
        let url = format!("{url}?timeout={}s", CALL_TIMEOUT.as_secs());
        // A little later than the API server, whose answer says that it has given up too.
        let once = Self { request_timeout: Some(CALL_TIMEOUT + Duration::from_secs(2)), ..self.without_retries() };
        let began = std::time::Instant::now();
        let answer: Envelope = match once.call(Method::DELETE, &url, METADATA, Some((JSON, &options))).await {
            // At its deadline, the API server sometimes closes the connection in place of answering 504.
            Err(Error::Unreachable(_)) if began.elapsed() >= CALL_TIMEOUT => return Err(Error::Timeout),
            outcome => outcome?,
        };
        Ok(Some(answer.metadata).filter(|object| !object.finalizers.is_empty()))
    }

    /// A starting API server answers before it has loaded RBAC and custom resources.
    pub async fn check_ready(&self) -> Result<(), Error> {
        match self.without_retries().open(Method::GET, "/readyz", "*/*", None).await {
            Err(error) if !error.is(403) && !error.is(404) => Err(error),
            _ => Ok(()),
        }
    }

    async fn within<T>(&self, limit: Duration, call: impl Future<Output = Result<T, kube::Error>>) -> Result<T, Error> {
        let answer = tokio::time::timeout(self.request_timeout.unwrap_or(limit), call).await;
        answer.map_err(|_| Error::Timeout)?.map_err(|error| Error::unreachable(&error))
    }
}
