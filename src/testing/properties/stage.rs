//! A small cluster, and a reader of it that can be made to withhold things.

use std::{cell::Cell, rc::Rc, sync::Arc};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    cluster::Error,
    index::Scope,
    inventory::{Discovery, Dump, Origin, Page, Pending, Reader, Request, Visit},
    judge::Why,
    object::{Address, Kind, Object, group_of},
    policy::KNOWN_COPIERS,
    testing::{clusters::*, copiers::Model, *},
};

#[derive(Clone)]
pub struct Stage {
    pub name: String,
    pub copy: Value,
    pub others: Vec<Value>,
    /// What `copies` is asked about.
    pub root: Option<(Kind, Address)>,
}

impl Stage {
    pub fn new(model: Model, seed: u64, random: &mut Rng) -> Self {
        let root = model.source().map(|source| (kind_of(source), address_of(source)));
        let had_all_markers = model.copy["metadata"]["annotations"].clone();
        let mut model = any_history(model, random);
        // A third of all histories would otherwise leave `prune` nothing to think about.
        if random.u8(..3) == 0 {
            model.delete_source();
        }
        let annotations = &model.copy["metadata"]["annotations"];
        let is_let_go = had_all_markers.as_object().is_some_and(|all| all.keys().any(|key| annotations[key].is_null()));
        let profile = KNOWN_COPIERS.iter().find(|copier| model.spec["profile"] == *copier.name);
        let copier = profile.and_then(|it| it.profile.field_managers.first()).map_or(COPIER, String::as_str);
        let manager = if is_let_go { "tenant" } else { copier };
        model.copy["metadata"]["managedFields"] =
            json!([{"manager": manager, "fieldsV1": {"f:data": {"f:password": {}}}}]);

        if profile.is_some_and(|it| it.profile.is_stub(&"secrets".into(), &metadata_of(&model.copy))) {
            let creation = json!({"manager": "tenant", "fieldsV1": {"f:type": {}}});
            model.copy["metadata"]["managedFields"].as_array_mut().unwrap().push(creation);
        }

        let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let mut others = [model.existing(), ["platform", "other", "home"].map(namespace).into()].concat();
        others.extend([key_secret(), policy(model.name, &model.spec)]);
        others.extend(any_user_of(&model.copy, random));
        Self { name: format!("{} with seed {seed}", model.name), copy: model.copy, others, root }
    }

    pub fn objects(&self) -> Vec<Value> {
        [self.others.clone(), vec![self.copy.clone()]].concat()
    }

    pub fn dump(&self) -> Rc<Dump> {
        dump(&self.objects()).into()
    }
}

/// The field manager of a tool whose profile names none.
pub const COPIER: &str = "copier";

pub fn kind_of(object: &Value) -> Kind {
    let is_namespaced = object["metadata"]["namespace"].as_str().is_some_and(|namespace| !namespace.is_empty());
    Kind::guessed(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap(), is_namespaced)
}

pub fn address_of(object: &Value) -> Address {
    metadata_of(object).address(&kind_of(object).resource)
}

/// A Pod that mounts the copy, an object that the copy owns, or nothing.
fn any_user_of(copy: &Value, random: &mut Rng) -> Option<Value> {
    let name = &copy["metadata"]["name"];
    let metadata = json!({"namespace": "team", "name": "user", "uid": "user"});
    let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": name, "uid": copy["metadata"]["uid"]});
    match random.u8(..4) {
        0 => Some(
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"volumes": [{"secret": {"secretName": name}}]}}),
        ),
        1 => Some(
            json!({"apiVersion": "example.org/v1", "kind": "Database", "metadata": merged(&metadata, json!({"ownerReferences": [owner]}))}),
        ),
        _ => None,
    }
}

#[derive(Clone, Debug, Default)]
pub enum Withheld {
    #[default]
    Nothing,
    /// RBAC allows the kind only in these namespaces.
    Right(String, &'static [&'static str]),
    /// RBAC allows every kind, but only in these namespaces.
    Outside(&'static [&'static str]),
    /// It does not decode.
    Object(Address),
    KindInDiscovery(String),
    /// The server is starting: it has no custom kinds yet, and nobody may list their CRDs.
    CustomKinds,
    /// The request of this number is answered with this code.
    Request(usize, u16),
}

/// An API server that holds the objects of a dump.
#[derive(Clone)]
pub struct Server {
    pub dump: Rc<Dump>,
    pub withheld: Withheld,
    pub requests: Rc<Cell<usize>>,
}

impl Server {
    pub fn new(dump: &Rc<Dump>, withheld: Withheld) -> Self {
        Self { dump: dump.clone(), withheld, requests: Rc::default() }
    }

    fn failure(&self) -> Option<u16> {
        let number = self.requests.replace(self.requests.get() + 1);
        if let Withheld::Request(failing, code) = self.withheld { (failing == number).then_some(code) } else { None }
    }

    fn refuses(&self, Request { kind, scope, .. }: Request<'_>) -> bool {
        match &self.withheld {
            Withheld::Right(resource, allowed) => {
                kind.resource == resource && !allowed.iter().any(|namespace| scope.list() == Scope::within(namespace))
            }
            Withheld::Outside(allowed) => !allowed.iter().any(|namespace| scope.list() == Scope::within(namespace)),
            Withheld::CustomKinds => kind.group().contains('.'),
            _ => false,
        }
    }
}

impl Reader for Server {
    fn origin(&self) -> Origin<'_> {
        Origin::Cluster("https://cluster.test")
    }

    fn discover(&self) -> Pending<'_, Discovery> {
        Box::pin(async {
            self.failure().map_or(Ok(()), |code| Err(Error::with_code(code)))?;
            let mut catalog = self.dump.discover().await?.catalog;
            catalog.is_partial = false;
            catalog.kinds.retain(|kind| match &self.withheld {
                Withheld::KindInDiscovery(resource) => kind.resource != resource,
                Withheld::CustomKinds => !group_of(&kind.api_version).contains('.'),
                _ => true,
            });
            Ok(Discovery { catalog, is_ready: !matches!(self.withheld, Withheld::CustomKinds) })
        })
    }

    fn read<'a>(&'a self, request: Request<'a>, visit: Visit) -> Pending<'a, Page> {
        Box::pin(async move {
            let is_served = self.dump.discover().await?.catalog.get(&request.kind.resource).is_some();
            match self.failure() {
                Some(code @ 500..) => return Err(Error::with_code(code)),
                None if is_served && !self.refuses(request) => {}
                _ => {
                    return Ok(Page {
                        gap: Some(Why::Refused { status: 403, message: "refused".into() }),
                        ..Page::default()
                    });
                }
            }
            let withheld = self.withheld.clone();
            let resource = request.kind.resource.clone();
            let spoiling = Arc::new(move |object: Object, json: &str| match &withheld {
                Withheld::Object(address) if object.address(&resource) == *address => {
                    visit(Object::unreadable(json), json)
                }
                _ => visit(object, json),
            });
            Ok(Page { gap: None, ..self.dump.read(request, spoiling).await? })
        })
    }
}
