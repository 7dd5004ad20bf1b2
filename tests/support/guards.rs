//! Other parts of the API server that stand in our way.

use serde_json::{Value, json};

use super::{Cluster, merged, object, until, url_of};

/// A validating policy that refuses the user's updates of Secrets with the word "frozen". Returns its binding.
pub fn deny_writes_by(cluster: &Cluster, user: &str, any_secret: &Value) -> Value {
    let binding = deny(cluster, ("", "UPDATE", "secrets"), &format!("request.userInfo.username != '{user}'"));
    let url = format!("{}?dryRun=All", url_of(any_secret));
    let attempt = || cluster.admin.named(user).call("PATCH", &url, "application/merge-patch+json", &json!({})).0;
    until("the validating policy", || attempt() == 422);
    binding
}

/// One that refuses every new Database. Returns its binding.
pub fn deny_creation_of(cluster: &Cluster, any_database: &Value) -> Value {
    let binding = deny(cluster, ("example.org", "CREATE", "databases"), "false");
    let another = merged(any_database, json!({"metadata": {"resourceVersion": null}}));
    until("the validating policy", || cluster.admin.try_create(&another).0 == 422);
    binding
}

fn deny(cluster: &Cluster, (group, operation, resource): (&str, &str, &str), unless: &str) -> Value {
    let typed = |kind, spec| merged(&object("admissionregistration.k8s.io/v1", kind, "freeze"), json!({"spec": spec}));
    let rule = json!({"apiGroups": [group], "apiVersions": ["v1"], "operations": [operation], "resources": [resource]});
    let validation = json!({"expression": unless, "message": "frozen"});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    cluster.admin.create(&typed("ValidatingAdmissionPolicy", spec));
    let spec = json!({"policyName": "freeze", "validationActions": ["Deny"]});
    cluster.admin.create(&typed("ValidatingAdmissionPolicyBinding", spec))
}
