//! What the API server itself refuses of a spec, so that a typo shows at `kubectl apply`.
//!
//! Each of these is also a problem when the policy is compiled, since a stored one is not validated again. It
//! stays readable and keeps its status: only a change to the spec has to pass.

use serde_json::{Value, json};

use super::profile;

const PATH: &str = r"^[-\w]+(\[\*\])?(\.[-\w]+(\[\*\])?)*$";
const KIND: &str = r"^[-A-Za-z0-9]+(\.[-A-Za-z0-9]+)*$";
const LABEL_VALUE: &str = r"^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$";

/// By JSON pointer into the spec's schema.
const PATTERNS: [(&str, &str); 7] = [
    ("/properties/resources/items", KIND),
    ("/properties/source/properties/resource", KIND),
    ("/properties/source/properties/templatePath", PATH),
    ("/properties/finalizer/properties/references/items/properties/from", KIND),
    ("/properties/finalizer/properties/references/items/properties/to", KIND),
    ("/properties/finalizer/properties/references/items/properties/namePath", PATH),
    ("/properties/template/properties/metadata/properties/labels/additionalProperties", LABEL_VALUE),
];

pub fn add_to(spec: &mut Value) {
    for (pointer, pattern) in PATTERNS {
        if let Some(schema) = spec.pointer_mut(pointer) {
            schema["pattern"] = pattern.into();
        }
    }
    let has_any = |field: &str| format!("has(self.agent.{field}) && size(self.agent.{field}) > 0");
    let names_a_writer = ["serviceAccounts", "users", "groups"].map(has_any).join(" || ");
    let harmed = profile::BUILT_IN.iter().filter(|(_, profile)| profile.finalizers == Some(false));
    let harmed = json!(Vec::from_iter(harmed.map(|(name, _)| name)));
    let spares_copies = format!(
        "!(self.profile in {harmed}) || !has(self.finalizer) || (has(self.finalizer.copies) ? !self.finalizer.copies \
         : has(self.finalizer.references) && size(self.finalizer.references) > 0)"
    );
    spec["x-kubernetes-validations"] = json!([
        rule(".agent", &names_a_writer, "name at least one of serviceAccounts, users and groups"),
        rule(
            ".custom",
            "has(self.custom) == (self.profile == 'custom')",
            "profile custom needs it, and no other takes it"
        ),
        rule(
            ".finalizer",
            &spares_copies,
            "a finalizer on a copy harms this profile's tool; list references, or leave it out"
        ),
    ]);
}

/// Before Kubernetes 1.33 a write to the status runs these too. So a spec that stays as it is always passes.
fn rule(field: &str, condition: &str, message: &str) -> Value {
    let rule = format!("({condition}) || oldSelf.hasValue() && oldSelf.value() == self");
    json!({"rule": rule, "optionalOldSelf": true, "fieldPath": field, "message": message})
}
