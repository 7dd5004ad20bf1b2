//! From the first search to the last.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use tokio::time::{sleep, sleep_until};

use super::{
    Plan, Reach,
    cleaner::{Cleaner, Round},
    key::KeyCheck,
    records::{REVISIONS, Records},
    search::Search,
};
use crate::{
    cluster::{Api, Error},
    decision::World,
    installation::{keys, lookout::Lookout, marked_kinds, seen},
    judge::Unseen,
    policy,
    record::KeyRing,
};

/// For a write that was admitted just before the registration went, and for a tool that puts marks back.
const SETTLING: Duration = Duration::from_millis(500);

pub struct Request {
    /// The namespace that we are installed in.
    pub home: String,
    pub reach: Reach,
    /// Whether to look only at the kinds that the server has listed as marked.
    pub keeps_to_marked_kinds: bool,
    pub may_go_without_key: bool,
}

pub struct Uninstall {
    pub plan: Plan,
    /// Why keys that came from templates will stay, if they will.
    pub keyless: Option<String>,
    api: Api,
    home: String,
    search: Search,
    keys: KeyRing,
    records: Records,
}

/// What the last search found.
pub struct Left {
    /// One line for each thing that is still there, with how to go on.
    pub objects: Vec<String>,
    pub unseen: Vec<Unseen>,
}

impl Uninstall {
    /// It changes nothing.
    pub async fn prepare(api: Api, request: Request) -> anyhow::Result<Self> {
        let Request { home, reach, keeps_to_marked_kinds, may_go_without_key } = request;
        // Without the server's list, every kind is searched.
        let mut kinds = if keeps_to_marked_kinds { marked_kinds::read(&api, &home).await? } else { None };
        kinds.iter_mut().for_each(|kinds| kinds.extend(REVISIONS.map(Into::into)));
        let search = Search { reach, kinds };
        let plan = search.run(&api).await?;

        let ring = keys::read(&api, &home).await.map(|(_, ring)| ring);
        let keys = ring.as_ref().map_or_else(|_| KeyRing::public(), KeyRing::clone);
        let mut records = Records::new(keys.clone());
        records.learn(&plan);
        let keyless = match search.reach {
            Reach::Everything => {
                KeyCheck { api: &api, home: &home, may_go_without: may_go_without_key }
                    .check(&plan, &records, ring.err())
                    .await?
            }
            Reach::Finalizers { .. } => None,
        };
        Ok(Self { plan, keyless, api, home, search, keys, records })
    }

    /// `on_wait` is told how many copies wait for their copiers, each time that nothing else can be done.
    pub async fn carry_out(
        self,
        patience: Duration,
        timeout: Duration,
        mut on_wait: impl FnMut(usize),
    ) -> Result<Left, Error> {
        let Self { mut plan, api, home, search, keys, records, .. } = self;
        let deadline = Instant::now() + timeout;
        let policies = policy::compile_stored(plan.policies.iter(), &plan.catalog);
        let mut cleaner = Cleaner {
            api: api.clone(),
            reach: search.reach.clone(),
            records,
            lookout: Lookout::new(patience),
            world: World { policies: policies.into(), keys, ..World::without_policies() },
            attempts: BTreeMap::new(),
        };
        while !plan.is_empty() {
            match cleaner.round(&plan).await? {
                Round::NothingToTry => break,
                Round::Wrote => sleep(SETTLING).await,
                Round::Waiting(..) if Instant::now() >= deadline => break,
                Round::Waiting(copies, time) => {
                    on_wait(copies);
                    sleep_until(time.min(deadline).into()).await;
                }
            }
            plan = search.run(&api).await?;
        }
        if plan.is_empty() && plan.unseen.is_empty() && search.reach == Reach::Everything {
            marked_kinds::delete(&api, &home).await?;
            seen::delete(&api, &home).await?;
        }
        Ok(Left { objects: cleaner.describe_leftovers(&plan), unseen: plan.unseen })
    }
}
