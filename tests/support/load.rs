//! Writes that go on while something is done to the installation.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

use serde_json::json;

use super::{Cluster, is_recorded, labels, merged, pushed, pushing, until};

/// Two clients write copies from before the action until after it, and each copy must be marked.
pub fn assert_no_write_fails_during(cluster: &Cluster, action: impl FnOnce()) {
    const BEFORE_AND_AFTER: usize = 50;
    const MOST_ROUNDS: usize = 24_000;
    let replicator = cluster.replicator();
    let source = cluster.admin.apply("test", &pushing("platform/registry"));
    replicator.try_create(&pushed(&source, "team-b"));
    let rounds = AtomicUsize::new(0);
    let limit = AtomicUsize::new(MOST_ROUNDS);
    let write = || {
        while rounds.load(SeqCst) < limit.load(SeqCst) {
            let update =
                merged(&pushed(&source, "team-b"), labels(json!({"n": rounds.fetch_add(1, SeqCst).to_string()})));
            assert!(is_recorded(&replicator.dry_run(&pushed(&source, "team-a"))));
            assert!(is_recorded(&replicator.replace(&update)));
            // This leaves the cores to the servers; nothing depends on its length.
            thread::sleep(Duration::from_millis(30));
        }
    };
    thread::scope(|scope| {
        let writers = [scope.spawn(write), scope.spawn(write)];
        until("the first writes", || rounds.load(SeqCst) >= BEFORE_AND_AFTER);
        catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|panic| {
            limit.store(0, SeqCst);
            resume_unwind(panic)
        });
        assert!(writers.iter().all(|writer| !writer.is_finished()), "the writes stopped early");
        limit.store(rounds.load(SeqCst) + BEFORE_AND_AFTER, SeqCst);
    });
}
