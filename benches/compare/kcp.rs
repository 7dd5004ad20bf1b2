//! `kcp-provider` on a real kcp. The real agent fills the export, and after that the benchmark plays it.

use std::{
    sync::Mutex,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    in_parallel, judge, median,
    process::{cpu_seconds, memory_mib},
    provider::{DATABASES, Provider},
    quantile,
    shards::{ROOT, Workspace, create_patiently},
    support::*,
};

const WORKSPACES: usize = 100;
const OBJECTS: usize = 100;
/// In each workspace. Its objects share them evenly.
const SECRETS: usize = 10;
const LONGEST_BACKFILL: Duration = Duration::from_secs(900);

/// One synced object, and what belongs to it.
struct Order {
    source: Value,
    secret: Value,
    copy: Value,
    copy_of_secret: Value,
}

impl Order {
    fn new(workspace: &Workspace, name: &str, secret_name: &str) -> Self {
        let held_by_agent = json!({"finalizers": [CLEANUP]});
        let source = merged(&DATABASES.order(name, secret_name), json!({"metadata": held_by_agent}));
        let copy = object(DATABASES.local.0, DATABASES.local.1, &format!("{}/{name}", workspace.id));
        Self {
            secret: secret(&format!("shop/{secret_name}"), held_by_agent),
            copy: merged(&copy, json!({"metadata": syncagent_markers(&workspace.id, name), "spec": source["spec"]})),
            copy_of_secret: secret(&format!("{}/{name}-login", workspace.id), json!({})),
            source,
        }
    }

    fn sync(&self, workspace: &Workspace, service: &Client) {
        service.create(&self.copy);
        service.create(&self.copy_of_secret);
        create_patiently(&workspace.client, &self.source);
    }
}

pub fn run() {
    let mut provider = Provider::start(Cluster::bare(&[]));
    provider.publish(&DATABASES, "Namespaced", &DATABASES.published_resource());
    provider.grant(&DATABASES);
    provider.stop_agent(&DATABASES);
    let workspaces = Vec::from_iter((0..WORKSPACES).map(|n| provider.consumer(&format!("w{n}"), ROOT, &[DATABASES])));
    let service = &provider.cluster.admin;
    in_parallel(0..WORKSPACES, |n| fill(&workspaces[n], service));

    let began = Instant::now();
    let holder = provider.hold(&DATABASES, &[]);
    let pid = holder.process.0.id();
    let all = WORKSPACES * (OBJECTS + SECRETS);
    println!("ready after {:.1} s", began.elapsed().as_secs_f64());
    while holder.metric("kcp_held_objects", "") < all as f64 {
        assert!(began.elapsed() < LONGEST_BACKFILL, "not all objects are held");
        sleep(Duration::from_secs(1));
    }
    println!("{all} objects held after {:.0} s, for {:.1} s of CPU", began.elapsed().as_secs_f64(), cpu_seconds(pid));

    let delays = Mutex::new(Vec::new());
    in_parallel(0..WORKSPACES, |n| {
        let its = delays_of_one_life(&workspaces[n], service);
        delays.lock().unwrap().push(its);
    });
    let delays = delays.into_inner().unwrap();
    for (position, what) in ["an object and its Secret are held", "a Secret goes", "an object goes"].iter().enumerate()
    {
        let seconds = Vec::from_iter(delays.iter().map(|delays| delays[position]));
        judge(
            &format!("seconds until {what}, at worst (median {:.3})", median(&seconds)),
            quantile(&seconds, 1.0),
            2.0,
        );
    }
    println!("resident: {:.1} MiB", memory_mib(pid, "VmRSS"));
    judge("MiB at peak", memory_mib(pid, "VmHWM"), 128.0);
}

fn fill(workspace: &Workspace, service: &Client) {
    service.create(&namespace(&workspace.id));
    for n in 0..OBJECTS {
        let order = Order::new(workspace, &format!("order-{n}"), &format!("login-{}", n % SECRETS));
        if n < SECRETS {
            workspace.client.create(&order.secret);
        }
        order.sync(workspace, service);
    }
}

/// Each counts from the answer to the write that is its cause.
fn delays_of_one_life(workspace: &Workspace, service: &Client) -> [f64; 3] {
    let consumer = &workspace.client;
    let order = Order::new(workspace, "probe", "probe");
    let let_go = |object: &Value| {
        consumer.delete(object);
        let mut finalizers = consumer.get(object)["metadata"]["finalizers"].take();
        finalizers.as_array_mut().unwrap().retain(|name| name != CLEANUP);
        consumer.patch(object, json!({"metadata": {"finalizers": finalizers}}));
    };
    consumer.create(&order.secret);
    order.sync(workspace, service);
    let held = seconds_for(|| {
        for object in [&order.source, &order.secret] {
            consumer.when(object, "held", |now| !held_by(now).is_empty());
        }
    });

    let_go(&order.secret);
    assert_eq!(held_by(&consumer.get(&order.secret)), [DATABASES.name]);
    service.delete(&order.copy_of_secret);
    let secret_gone = seconds_for(|| consumer.when_gone(&order.secret));

    service.delete(&order.copy);
    let_go(&order.source);
    [held, secret_gone, seconds_for(|| consumer.when_gone(&order.source))]
}

fn seconds_for(wait: impl FnOnce()) -> f64 {
    let began = Instant::now();
    wait();
    began.elapsed().as_secs_f64()
}
