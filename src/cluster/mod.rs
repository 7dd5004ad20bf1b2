//! The API server: calls with deadlines, paged lists, watches and discovery.

mod discovery;
mod list;
mod pinned;
pub mod watch;

use std::time::Duration;

use http::{Method, Request, Response, header};
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    decode,
    object::{Envelope, Kind, Object, names},
};
pub use list::{Parser, Query, object_parser};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("cannot read the API server's answer: {0}")]
    Undecodable(String),
}

impl Error {
    pub fn is(&self, status: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == status)
    }

    fn unreachable(error: &(dyn std::error::Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
    }

    /// From a `Status`. The message of a rejected write can quote the object, so it is left out.
    fn refused(code: u16, body: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            code: Option<u16>,
            reason: String,
            message: String,
        }
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let code = status.code.unwrap_or(code);
        let message = match code {
            401 => "the API server does not accept these credentials".into(),
            403 | 404 | 409 | 410 | 429 | 503 | 504 if !status.message.is_empty() => {
                status.message.lines().next().unwrap_or_default().into()
            }
            _ => format!("the API server answered {code} {}", status.reason).trim_end().into(),
        };
        Self::Refused { code, message }
    }
}

impl From<decode::Error> for Error {
    fn from(error: decode::Error) -> Self {
        Self::Undecodable(error.to_string())
    }
}

/// `Ok(None)` for a 404.
pub fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    result.map(Some).or_else(|error| if error.is(404) { Ok(None) } else { Err(error) })
}

/// The path of a collection. An empty namespace means all of them, or a cluster-scoped kind.
pub fn collection(kind: &Kind, namespace: &str) -> String {
    let root = if kind.group().is_empty() { "api" } else { "apis" };
    let scope = match kind.namespaced && !namespace.is_empty() {
        true => format!("/namespaces/{}", utf8_percent_encode(namespace, SEGMENT)),
        false => String::new(),
    };
    format!("/{root}/{}{scope}/{}", kind.api_version, kind.plural())
}

pub fn item(kind: &Kind, namespace: &str, name: &str) -> String {
    format!("{}/{}", collection(kind, namespace), utf8_percent_encode(name, SEGMENT))
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
}

impl Api {
    pub fn new(mut config: kube::Config) -> Result<Self, tower::BoxError> {
        // Every caller has a retry of its own, or a user who is waiting.
        config.default_retry = false;
        config.connect_timeout = Some(CALL_TIMEOUT);
        Ok(Self { client: pinned::client(&config)?.map_or_else(|| config.try_into(), Ok)? })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Resolves once the headers of a successful response are in.
    async fn open(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Response<Body>, Error> {
        let mut request = Request::builder().method(method).uri(url).header(header::ACCEPT, accept);
        request = request.header(header::USER_AGENT, concat!("kube-provenance/", env!("CARGO_PKG_VERSION")));
        if let Some((content_type, _)) = body {
            request = request.header(header::CONTENT_TYPE, content_type);
        }
        let bytes = body.map(|(_, value)| value.to_string().into_bytes()).unwrap_or_default();
        let request = request.body(Body::from(bytes)).map_err(|error| Error::unreachable(&error))?;
        let response = within(CALL_TIMEOUT, self.client.send(request)).await?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => {
                Err(Error::refused(status.as_u16(), &within(CALL_TIMEOUT, response.into_body().collect_bytes()).await?))
            }
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<T, Error> {
        let response = self.open(method, url, accept, body).await?;
        Ok(decode::from_slice(&within(CALL_TIMEOUT, response.into_body().collect_bytes()).await?)?)
    }

    pub async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, Error> {
        self.call(Method::GET, url, JSON, None).await
    }

    pub async fn get_metadata(&self, url: &str) -> Result<Object, Error> {
        Ok(self.call::<Envelope>(Method::GET, url, METADATA, None).await?.metadata)
    }

    pub async fn create(&self, url: &str, body: &Value) -> Result<Value, Error> {
        self.call(Method::POST, url, JSON, Some((JSON, body))).await
    }

    /// Conditional on the resourceVersion in `body`.
    pub async fn replace(&self, url: &str, body: &Value) -> Result<Value, Error> {
        self.call(Method::PUT, url, JSON, Some((JSON, body))).await
    }

    /// A merge patch under our field manager. Only metadata comes back.
    pub async fn patch(&self, url: &str, patch: &Value) -> Result<Object, Error> {
        let url = format!("{url}?fieldManager={}", names::PRODUCT);
        Ok(self.call::<Envelope>(Method::PATCH, &url, METADATA, Some((MERGE_PATCH, patch))).await?.metadata)
    }

    pub async fn dry_run_patch(&self, url: &str, patch: &Value) -> Result<Value, Error> {
        self.call(Method::PATCH, &format!("{url}?dryRun=All"), METADATA, Some((MERGE_PATCH, patch))).await
    }

    pub async fn apply(&self, url: &str, body: &Value) -> Result<Value, Error> {
        let url = format!("{url}?fieldManager={}&force=true", names::PRODUCT);
        self.call(Method::PATCH, &url, JSON, Some(("application/apply-patch+yaml", body))).await
    }

    pub async fn delete(&self, url: &str) -> Result<(), Error> {
        found(self.open(Method::DELETE, url, JSON, None).await).map(drop)
    }

    /// A starting API server answers before it has loaded RBAC and custom resources.
    pub async fn check_ready(&self) -> Result<(), Error> {
        match self.open(Method::GET, "/readyz", "*/*", None).await {
            Err(error) if !error.is(403) && !error.is(404) => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn username(&self) -> Result<String, Error> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let answer = self.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review).await?;
        Ok(answer["status"]["userInfo"]["username"].as_str().unwrap_or_default().into())
    }

    /// Whether we may do this in every namespace.
    pub async fn may(&self, verb: &str, group: &str, plural: &str) -> Result<bool, Error> {
        self.review_access("SelfSubjectAccessReview", json!({}), verb, (group, plural)).await
    }

    /// Whether a ServiceAccount may do this in every namespace.
    pub async fn account_may(
        &self,
        (namespace, name): (&str, &str),
        verb: &str,
        resource: (&str, &str),
    ) -> Result<bool, Error> {
        let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
        let subject = json!({"user": format!("system:serviceaccount:{namespace}:{name}"), "groups": groups});
        self.review_access("SubjectAccessReview", subject, verb, resource).await
    }

    async fn review_access(
        &self,
        kind: &str,
        mut spec: Value,
        verb: &str,
        (group, plural): (&str, &str),
    ) -> Result<bool, Error> {
        let kind = Kind::guessed("authorization.k8s.io/v1", kind, false);
        spec["resourceAttributes"] = json!({"verb": verb, "group": group, "resource": plural});
        let review = json!({"apiVersion": kind.api_version, "kind": kind.kind, "spec": spec});
        Ok(self.create(&collection(&kind, ""), &review).await?["status"]["allowed"] == true)
    }
}

async fn within<T>(limit: Duration, call: impl Future<Output = Result<T, kube::Error>>) -> Result<T, Error> {
    tokio::time::timeout(limit, call).await.map_err(|_| Error::Timeout)?.map_err(|error| Error::unreachable(&error))
}
