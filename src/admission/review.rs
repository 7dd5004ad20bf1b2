//! The request, decoded only as far as a decision reads it.

use serde::Deserialize;
use smol_str::{SmolStr, format_smolstr};

use super::room::{NEAR_LIMIT, Omission, may_exceed, room_in};
use crate::{
    decode,
    object::{Envelope, Kind, Object, names, or_default},
    policy::{User, crd},
};

#[derive(Deserialize)]
#[serde(expecting = "an AdmissionReview")]
struct Review<R> {
    request: R,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an admission request")]
pub struct Request {
    pub uid: SmolStr,
    kind: GroupVersionKind,
    resource: GroupResource,
    #[serde(default, deserialize_with = "or_default")]
    sub_resource: SmolStr,
    #[serde(default, deserialize_with = "or_default")]
    namespace: SmolStr,
    operation: SmolStr,
    #[serde(rename = "userInfo", default)]
    pub user: User,
    object: Option<Envelope>,
    old_object: Option<Envelope>,
    options: Option<Options>,
    #[serde(default, deserialize_with = "or_default")]
    dry_run: bool,
    /// By how many bytes the object can grow, if it is near the most that can be stored.
    #[serde(skip)]
    pub(super) room: Option<usize>,
    /// The object may be too large to be kept in an annotation.
    #[serde(skip)]
    pub(super) is_large: bool,
}

#[derive(Debug, Deserialize)]
struct GroupVersionKind {
    #[serde(default)]
    group: SmolStr,
    version: SmolStr,
    kind: SmolStr,
}

#[derive(Debug, Deserialize)]
struct GroupResource {
    resource: SmolStr,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    #[serde(default)]
    field_manager: SmolStr,
}

#[derive(Debug)]
pub struct Undecodable {
    /// With it the write can still be admitted, unchanged.
    pub uid: Option<SmolStr>,
    pub error: decode::Error,
}

impl Request {
    pub fn decode(body: &[u8]) -> Result<Self, Undecodable> {
        Self::decode_skimmed(body, &[])
    }

    pub fn decode_skimmed(body: &[u8], omissions: &[Omission]) -> Result<Self, Undecodable> {
        #[derive(Deserialize)]
        struct Uid {
            uid: SmolStr,
        }
        match decode::from_slice::<Review<Self>>(body) {
            Ok(Review { request }) if request.uid.is_empty() => Err(Undecodable {
                uid: None,
                error: decode::Error { field: "request.uid".into(), message: "is empty".into() },
            }),
            Ok(Review { mut request }) => {
                for Envelope { metadata } in request.object.iter_mut().chain(&mut request.old_object) {
                    if metadata.namespace.is_empty() {
                        metadata.namespace = request.namespace.clone();
                    }
                }
                request.is_large = may_exceed(body, omissions, names::MAX_ANNOTATION_BYTES);
                if request.is_large && may_exceed(body, omissions, NEAR_LIMIT) {
                    request.room = room_in(body, omissions, &request.kind());
                }
                Ok(request)
            }
            Err(error) => {
                let uid = serde_json::from_slice::<Review<Uid>>(body).ok().map(|review| review.request.uid);
                Err(Undecodable { uid: uid.filter(|uid| !uid.is_empty()), error })
            }
        }
    }

    /// The request that creating this object would cause, from nobody in particular.
    pub fn creation(kind: &Kind, metadata: Object) -> Self {
        Self {
            uid: "00000000-0000-0000-0000-000000000000".into(),
            kind: GroupVersionKind {
                group: kind.group().into(),
                version: kind.version().into(),
                kind: kind.kind.clone(),
            },
            resource: GroupResource { resource: kind.plural().into() },
            sub_resource: SmolStr::default(),
            namespace: metadata.namespace.clone(),
            operation: "CREATE".into(),
            user: User::default(),
            object: Some(Envelope { metadata }),
            old_object: None,
            options: None,
            dry_run: false,
            room: None,
            is_large: false,
        }
    }

    /// The incoming and the stored object, if this is a write that may be patched. A patch on
    /// DELETE or CONNECT would fail the request.
    pub fn objects(&self) -> Option<(&Object, Option<&Object>)> {
        let object = &self.object.as_ref()?.metadata;
        match self.operation.as_str() {
            _ if object.namespace.is_empty() || self.resource.resource == "namespaces" => None,
            "CREATE" => Some((object, None)),
            "UPDATE" => Some((object, Some(&self.old_object.as_ref()?.metadata))),
            _ => None,
        }
    }

    pub fn kind(&self) -> Kind {
        let GroupVersionKind { group, version, kind } = &self.kind;
        let api_version = if group.is_empty() { version.clone() } else { format_smolstr!("{group}/{version}") };
        Kind::new(&api_version, kind, &self.resource.resource, true)
    }

    /// Whether it is `doctor`'s forgery, which must not look like tampering. It is never stored.
    pub fn is_probe(&self) -> bool {
        let claims_to_be = |(object, _): (&Object, _)| {
            object.annotations.get(names::AGENT).is_some_and(|agent| agent == names::PROBING_AGENT)
        };
        self.dry_run && self.objects().is_some_and(claims_to_be)
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    pub fn is_for_policy(&self) -> bool {
        self.kind.kind == crd::KIND && self.kind().api_version == crd::API_VERSION
    }

    pub fn is_subresource(&self) -> bool {
        !self.sub_resource.is_empty()
    }

    pub fn field_manager(&self) -> &str {
        self.options.as_ref().map_or("", |options| &options.field_manager)
    }
}
