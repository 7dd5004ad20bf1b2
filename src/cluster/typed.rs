//! Calls on k8s-openapi's types: the objects that we keep ourselves, and the reviews.
//!
//! They go through [`Api`] and not kube's typed client, to share its deadlines and its errors, which
//! leave out the messages that quote a rejected object.

use http::Method;
use k8s_openapi::{
    Metadata,
    api::{
        authentication::v1::{SelfSubjectReview, TokenReview, TokenReviewSpec, UserInfo},
        authorization::v1::{
            NonResourceAttributes, ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
            SubjectAccessReview, SubjectAccessReviewSpec,
        },
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::{Serialize, de::DeserializeOwned};

use super::{Api, Error, JSON, collection, item};
use crate::{decode, object::Kind, policy::User};

pub trait BuiltIn: Metadata<Ty = ObjectMeta, Scope: Scope> + Serialize + DeserializeOwned {}

impl<K: Metadata<Ty = ObjectMeta, Scope: Scope> + Serialize + DeserializeOwned> BuiltIn for K {}

pub trait Scope {
    const IS_NAMESPACED: bool;
}

impl Scope for k8s_openapi::NamespaceResourceScope {
    const IS_NAMESPACED: bool = true;
}

impl Scope for k8s_openapi::ClusterResourceScope {
    const IS_NAMESPACED: bool = false;
}

pub fn kind_of<K: BuiltIn>() -> Kind {
    Kind::new(K::API_VERSION, K::KIND, K::URL_PATH_SEGMENT, K::Scope::IS_NAMESPACED)
}

/// The metadata of a new object.
pub fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

impl Api {
    pub async fn get_typed<K: BuiltIn>(&self, namespace: &str, name: &str) -> Result<K, Error> {
        self.get(&item(&kind_of::<K>(), namespace, name)).await
    }

    pub async fn create_typed<K: BuiltIn>(&self, namespace: &str, object: &K) -> Result<K, Error> {
        self.send_typed(Method::POST, &collection(&kind_of::<K>(), namespace), object).await
    }

    /// Fails with a 409 unless the stored object still has the resourceVersion of `object`.
    pub async fn replace_typed<K: BuiltIn>(&self, namespace: &str, object: &K) -> Result<K, Error> {
        let name = object.metadata().name.as_deref().unwrap_or_default();
        self.send_typed(Method::PUT, &item(&kind_of::<K>(), namespace, name), object).await
    }

    async fn send_typed<K: BuiltIn>(&self, method: Method, url: &str, object: &K) -> Result<K, Error> {
        let body = serde_json::to_value(object).map_err(decode::Error::from)?;
        self.call(method, url, JSON, Some((JSON, &body))).await
    }

    pub async fn username(&self) -> Result<String, Error> {
        let review = self.create_typed("", &SelfSubjectReview::default()).await?;
        Ok(review.status.and_then(|status| status.user_info?.username).unwrap_or_default())
    }

    /// Whether we may do this to a (group, plural) in every namespace.
    pub async fn may(&self, verb: &str, resource: (&str, &str)) -> Result<bool, Error> {
        let spec =
            SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes(verb, resource)), ..Default::default() };
        let review = self.create_typed("", &SelfSubjectAccessReview { spec, ..Default::default() }).await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }

    /// Whether a ServiceAccount may do this to a (group, plural) in every namespace.
    pub async fn account_may(&self, account: (&str, &str), verb: &str, resource: (&str, &str)) -> Result<bool, Error> {
        self.account_may_access(account, attributes(verb, resource)).await
    }

    pub async fn account_may_access(
        &self,
        (namespace, name): (&str, &str),
        attributes: ResourceAttributes,
    ) -> Result<bool, Error> {
        let user = User::named(&format!("system:serviceaccount:{namespace}:{name}"), ["system:authenticated"]);
        self.is_allowed(SubjectAccessReviewSpec {
            user: Some(user.username.into()),
            groups: Some(user.groups.into_iter().map(String::from).collect()),
            resource_attributes: Some(attributes),
            ..Default::default()
        })
        .await
    }

    /// `None` if the API server does not accept the token.
    pub async fn user_of(&self, token: &str) -> Result<Option<UserInfo>, Error> {
        let spec = TokenReviewSpec { token: Some(token.into()), audiences: None };
        let review = self.create_typed("", &TokenReview { spec, ..Default::default() }).await?;
        Ok(review.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user))
    }

    pub async fn user_may_get(&self, user: UserInfo, path: &str) -> Result<bool, Error> {
        self.is_allowed(SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            non_resource_attributes: Some(NonResourceAttributes { path: Some(path.into()), verb: Some("get".into()) }),
            resource_attributes: None,
        })
        .await
    }

    async fn is_allowed(&self, spec: SubjectAccessReviewSpec) -> Result<bool, Error> {
        let review = self.create_typed("", &SubjectAccessReview { spec, ..Default::default() }).await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}

fn attributes(verb: &str, (group, plural): (&str, &str)) -> ResourceAttributes {
    ResourceAttributes {
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(plural.into()),
        ..Default::default()
    }
}
