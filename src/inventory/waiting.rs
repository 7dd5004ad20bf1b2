//! Reading again and again, until a rotation is done.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use crate::judge::Unseen;

pub const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Each reading lists whole kinds, so the API server gets this many times as long to rest.
const REST_FACTOR: u32 = 2;

/// The first reading that is done, or the last before the deadline. `first` took `took`. A reading that fails is
/// never done, and is tried again. If the last one failed, that is returned beside the one before.
pub async fn until_done<T>(
    (first, mut took): (T, Duration),
    deadline: Instant,
    read: impl AsyncFn() -> anyhow::Result<T>,
    is_done: impl Fn(&T) -> bool,
    show_progress: impl Fn(&T),
) -> (T, Option<Unseen>) {
    let mut last = first;
    let mut failure = None;
    while !is_done(&last) && Instant::now() < deadline {
        show_progress(&last);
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
    (last, failure.map(out_of_date))
}
