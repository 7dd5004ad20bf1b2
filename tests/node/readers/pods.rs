//! Pods that take one key of a Secret or a ConfigMap, each in its own way, and serve over HTTP what they then read.

use serde_json::{Value, json};

use crate::{registry::image, support::merged};

pub const PORT: u16 = 8080;
pub const PAGE: &str = "/work/value";

pub const SECRET: Kind = Kind { name: "Secret", field: "secret", name_in_volume: "secretName" };
pub const CONFIG_MAP: Kind = Kind { name: "ConfigMap", field: "configMap", name_in_volume: "name" };

#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    /// What a Pod's spec calls it.
    field: &'static str,
    name_in_volume: &'static str,
}

#[derive(Clone, Copy)]
pub struct Source {
    pub kind: Kind,
    pub name: &'static str,
    pub key: &'static str,
}

pub struct Reader {
    pub source: Source,
    /// The container's `env` or `envFrom`.
    environment: Value,
    /// The mount of the volume `in`, and that volume.
    volume: Option<(Value, Value)>,
    taker: Taker,
}

enum Taker {
    App,
    /// It reads its volume at its start, and never again.
    AppOnce,
    InitContainer,
}

impl Source {
    pub fn variable(self) -> Reader {
        self.variable_with(json!({}))
    }

    pub fn optional_variable(self) -> Reader {
        self.variable_with(json!({"optional": true}))
    }

    pub fn env_from(self) -> Reader {
        self.reader(json!({"envFrom": [{format!("{}Ref", self.kind.field): {"name": self.name}}]}), None)
    }

    pub fn volume(self) -> Reader {
        self.mounted(json!({"mountPath": "/in"}), json!({}))
    }

    pub fn listed_item(self) -> Reader {
        self.mounted(json!({"mountPath": "/in"}), json!({"items": [{"key": self.key, "path": self.key}]}))
    }

    pub fn sub_path(self) -> Reader {
        self.mounted(json!({"mountPath": format!("/in/{}", self.key), "subPath": self.key}), json!({}))
    }

    fn variable_with(self, more: Value) -> Reader {
        let reference = merged(&json!({"name": self.name, "key": self.key}), more);
        let value_from = json!({format!("{}KeyRef", self.kind.field): reference});
        self.reader(json!({"env": [{"name": self.key, "valueFrom": value_from}]}), None)
    }

    fn mounted(self, mount: Value, more: Value) -> Reader {
        let Kind { field, name_in_volume, .. } = self.kind;
        let volume = json!({"name": "in", field: merged(&json!({name_in_volume: self.name}), more)});
        self.reader(json!({}), Some((merged(&json!({"name": "in"}), mount), volume)))
    }

    fn reader(self, environment: Value, volume: Option<(Value, Value)>) -> Reader {
        Reader { source: self, environment, volume, taker: Taker::App }
    }
}

impl Reader {
    pub fn projected(self) -> Self {
        let Source { kind, name, .. } = self.source;
        let volume = json!({"name": "in", "projected": {"sources": [{kind.field: {"name": name}}]}});
        Self { volume: self.volume.map(|(mount, _)| (mount, volume)), ..self }
    }

    pub fn read_once(self) -> Self {
        Self { taker: Taker::AppOnce, ..self }
    }

    pub fn in_init_container(self) -> Self {
        Self { taker: Taker::InitContainer, ..self }
    }

    pub fn template(&self, case: &str) -> Value {
        let key = self.source.key;
        let take = match (&self.volume, &self.taker) {
            (None, _) => format!("printf %s ${key} >{PAGE}"),
            // So each request reads the file again.
            (Some(_), Taker::App) => format!("/busybox ln -sf /in/{key} {PAGE}"),
            (Some(_), Taker::AppOnce | Taker::InitContainer) => format!("/busybox cat /in/{key} >{PAGE}"),
        };
        let serve = format!("trap exit TERM; /busybox httpd -f -p {PORT} -h / & wait");
        let (mount, volume) = self.volume.clone().unzip();
        let taking = |name, script: &str| merged(&container(name, script, mount.clone()), self.environment.clone());
        let containers = match self.taker {
            Taker::App | Taker::AppOnce => json!({"containers": [taking("app", &format!("{take}; {serve}"))]}),
            Taker::InitContainer => {
                json!({"initContainers": [taking("init", &take)], "containers": [container("app", &serve, None)]})
            }
        };
        let spec = json!({
            "automountServiceAccountToken": false, "dnsPolicy": "Default",
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "volumes": Vec::from_iter(volume.into_iter().chain([json!({"name": "work", "emptyDir": {}})])),
        });
        json!({"metadata": {"labels": {"case": case}}, "spec": merged(&spec, containers)})
    }
}

fn container(name: &str, script: &str, mount: Option<Value>) -> Value {
    json!({
        "name": name, "image": image("shell"), "imagePullPolicy": "IfNotPresent", "args": [script],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": Vec::from_iter(mount.into_iter().chain([json!({"name": "work", "mountPath": "/work"})])),
    })
}
