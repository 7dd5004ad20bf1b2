//! api-syncagent between a real kcp and a service cluster. kcp is slow to start, so each test has several parts.

mod faults;
mod guide;
mod marks;
mod provider;
mod scenario;
mod shards;

use serde_json::json;

use crate::support::*;
use provider::{BOTH, DATABASES, Provider, QUEUES};

/// Both exports with the example's PublishedResource, and a webhook with the examples' policies for each.
fn serving_both() -> (Provider, Server) {
    let (cluster, server) = Cluster::with_server(&["--all-namespaces"]);
    let mut provider = Provider::start(cluster);
    for export in &BOTH {
        provider.publish(export, "Namespaced", &export.published_resource());
        provider.grant(export);
    }
    serve_policies(&provider.cluster);
    (provider, server)
}

fn serve_policies(cluster: &Cluster) {
    for (export, mode) in [(DATABASES, "debug"), (QUEUES, "private")] {
        let agent = json!({"name": export.name, "serviceAccounts": [format!("kcp-system/{}", export.account)]});
        let resources = [format!("{}.example.org", export.name), "secrets".into()];
        let own = json!({"agent": agent, "mode": mode, "finalizer": null});
        cluster.serve(
            export.name,
            merged(&merged(&example("api-syncagent")["spec"], own.clone()), json!({"resources": resources})),
        );
        cluster.serve(&format!("{}-related", export.name), merged(&example("api-syncagent-related")["spec"], own));
    }
}
