//! One object's place in a table.

use std::sync::OnceLock;

use smol_str::SmolStr;

use crate::object::Object;

pub struct Slot {
    /// Empty for a bare object until someone asks for it.
    object: OnceLock<Box<Object>>,
    /// Of a bare object, which has no more than these: its uid, a space, and its resourceVersion.
    identity: Box<str>,
    /// The listing that last saw the object.
    pub listing: u32,
}

impl Slot {
    pub fn new(object: Object, may_fold: bool, listing: u32) -> Self {
        match may_fold && object == bare(&object.namespace, &object.name, &object.uid, &object.resource_version) {
            true => Self {
                object: OnceLock::new(),
                identity: [&*object.uid, &object.resource_version].join(" ").into(),
                listing,
            },
            false => Self { object: Box::new(object).into(), identity: Box::default(), listing },
        }
    }

    pub fn get(&self, namespace: &SmolStr, name: &SmolStr) -> &Object {
        self.object.get_or_init(|| self.unfold(namespace, name).into())
    }

    /// `None` for a bare object.
    pub fn whole(&self) -> Option<&Object> {
        self.object.get().map(AsRef::as_ref).filter(|_| self.identity.is_empty())
    }

    pub fn holds(&self, object: &Object) -> bool {
        self.whole().map_or_else(|| self.unfold(&object.namespace, &object.name) == *object, |whole| whole == object)
    }

    pub fn into_object(mut self, namespace: &SmolStr, name: &SmolStr) -> Object {
        self.object.take().map_or_else(|| self.unfold(namespace, name), |object| *object)
    }

    fn unfold(&self, namespace: &SmolStr, name: &SmolStr) -> Object {
        let (uid, version) = self.identity.rsplit_once(' ').unwrap_or_default();
        bare(namespace, name, &uid.into(), &version.into())
    }
}

fn bare(namespace: &SmolStr, name: &SmolStr, uid: &SmolStr, version: &SmolStr) -> Object {
    Object {
        namespace: namespace.clone(),
        name: name.clone(),
        uid: uid.clone(),
        resource_version: version.clone(),
        ..Object::default()
    }
}
