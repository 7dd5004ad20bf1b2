//! Reading from an API server.

use std::sync::Arc;

use super::reader::{Discovery, Extent, Origin, Page, Pending, Reader, Request, Visit};
use crate::{
    cluster::{Api, Error, Parser, Query, found, item},
    index::Scope,
    judge::Why,
    object::{Envelope, Kind, Object, names},
};

/// With these the API server refuses one read, and may well allow another.
const REFUSALS: [u16; 4] = [400, 403, 404, 405];

pub struct Live {
    api: Api,
    url: String,
}

impl Live {
    pub fn new(api: Api) -> Self {
        Self { url: api.url.to_string(), api }
    }

    async fn read_page(&self, Request { kind, scope, extent, page }: Request<'_>, visit: Visit) -> Result<Page, Error> {
        let parser: Parser<()> = Arc::new(move |json| {
            visit(
                serde_json::from_str(json).map_or_else(|_| Object::unreadable(json), |it: Envelope| it.metadata),
                json,
            );
            None
        });
        let query = match scope {
            _ if !can_hold_objects(kind, scope) => return Ok(Page::default()),
            Scope::All => Query::new(kind, ""),
            Scope::Namespace(namespace) => Query::new(kind, namespace),
            Scope::Name(name) => Query::new(kind, "").named(name),
            Scope::Object { namespace, name } => {
                let url = item(kind, namespace, name);
                let json = if extent == Extent::Whole {
                    self.api.get(&url).await
                } else {
                    self.api.get_metadata_as(&url).await
                };
                found::<Box<serde_json::value::RawValue>>(json)?.and_then(|json| parser(json.get()));
                return Ok(Page::default());
            }
        };
        let (list, _) = self.api.list_page(&query.with_bodies(extent == Extent::Whole), page, &parser).await?;
        Ok(Page { version: list.resource_version, next: list.r#continue, gap: None })
    }
}

impl Reader for Live {
    fn origin(&self) -> Origin<'_> {
        Origin::Cluster(&self.url)
    }

    fn discover(&self) -> Pending<'_, Discovery> {
        Box::pin(async {
            let is_ready = self.api.is_ready().await?;
            Ok(Discovery { catalog: self.api.discover().await?, is_ready })
        })
    }

    fn read<'a>(&'a self, request: Request<'a>, visit: Visit) -> Pending<'a, Page> {
        Box::pin(async move {
            match self.read_page(request, visit).await {
                Err(Error::Refused { code, message }) if REFUSALS.contains(&code) => {
                    Ok(Page { gap: Some(Why::Refused { status: code, message }), ..Page::default() })
                }
                page => page,
            }
        })
    }
}

/// Markers are a tenant's text. Names that no object can have are not put into a URL.
fn can_hold_objects(kind: &Kind, scope: &Scope) -> bool {
    let is_name = |name: &str| !matches!(name, "" | "." | "..") && !name.contains(['/', '%']) && name.len() <= 1024;
    match scope {
        Scope::All => true,
        Scope::Namespace(namespace) => names::is_dns_label(namespace),
        Scope::Name(name) => is_name(name),
        Scope::Object { namespace, name } => is_name(name) && (!kind.namespaced || names::is_dns_label(namespace)),
    }
}
