//! Reading a family again and again, until a rotation has reached all of it.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use super::Clusters;
use crate::judge::{Unseen, family::Family, rotation::holdups};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Each reading lists whole kinds, so the API server gets this many times as long to rest.
const REST_FACTOR: u32 = 2;

/// The first reading that is done, or the last before the deadline. `first` was begun at `started`. A reading that
/// fails is never done, and is tried again.
pub async fn until_done(
    first: (Clusters, Family),
    (started, timeout): (Instant, Duration),
    read: impl AsyncFn() -> anyhow::Result<(Clusters, Family)>,
    show_progress: impl Fn(&Family),
) -> (Clusters, Family) {
    let deadline = started + timeout;
    let mut last = first;
    let mut took = started.elapsed();
    let mut failure = None;
    while !holdups(&last.1).is_empty() && Instant::now() < deadline {
        show_progress(&last.1);
        sleep_until(deadline.min(Instant::now() + SHORTEST_PAUSE.max(took * REST_FACTOR))).await;
        let began = Instant::now();
        // The last reading starts at the deadline, and gets the time that one takes.
        failure = match timeout_at(deadline + SHORTEST_PAUSE + took * REST_FACTOR, read()).await {
            Ok(Ok(fresh)) => {
                last = fresh;
                took = began.elapsed();
                None
            }
            Ok(Err(error)) => Some(format!("{error:#}")),
            Err(_) => Some("the API server did not answer in time".into()),
        };
    }
    let out_of_date =
        |failure| Unseen::Cluster(format!("it is not up to date, since the last reading failed: {failure}"));
    last.1.unseen.extend(failure.map(out_of_date));
    last
}
