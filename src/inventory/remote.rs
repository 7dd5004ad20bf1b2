//! Following links into other clusters. Whatever goes wrong there makes a copy `unreadable`, and never
//! fails the command.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::{Clusters, Inventory, scan::bodies};
use crate::{
    cluster::Error,
    decision::view::Read,
    index::Scope,
    judge::{
        Cause, Depth, Link, Needs, Snapshot, SyncFault, Unseen, Why,
        published::SourceKind,
        remote::{Identity, Outcome, Search},
    },
    object::Kind,
    syncagent::{PUBLISHED_RESOURCES, Publication, Side, publications},
};

/// The PublishedResources of the copies' cluster, once they have been read.
type Published = Option<Result<Vec<Publication>, Unseen>>;

impl Clusters {
    /// Takes links that were found in `cluster`. Puts that id on them, and judges by its real source each one that
    /// leads to a cluster that can be reached.
    pub async fn follow(&mut self, cluster: &SmolStr, links: &mut [Link], depth: Depth) -> Result<(), Error> {
        let mut published = None;
        let mut by_cluster = BTreeMap::<SmolStr, Vec<(usize, Search)>>::new();
        let mut outcomes = Vec::new();
        for (i, link) in links.iter().enumerate() {
            match self.searches_for(cluster, link, &mut published).await? {
                Ok(searches) => {
                    searches.into_iter().for_each(|it| by_cluster.entry(it.cluster.clone()).or_default().push((i, it)))
                }
                Err(cause) => outcomes.push((i, Outcome::from(cause))),
            }
        }
        for (other, searches) in by_cluster {
            let judge = |here: &Snapshot, here_needs: &mut Needs, there: &Snapshot, there_needs: &mut Needs| {
                let outcome = |(i, search): &(usize, Search)| {
                    let Link { object, finding, .. } = &links[*i];
                    let copy = here.get(&object.address())?;
                    Some((*i, search.judge(copy, finding.as_ref()?, depth, (here, here_needs), (there, there_needs))?))
                };
                Vec::from_iter(searches.iter().filter_map(outcome))
            };
            match self.ask_both(cluster, &other, judge).await? {
                Ok(found) => outcomes.extend(found),
                Err(error) => {
                    let cause =
                        Cause::Unseen(Unseen::InCluster(other, Unseen::Cluster(format!("{error:#}")).into()).into());
                    let certain = searches.iter().filter(|(_, search)| search.by == Identity::Name);
                    outcomes.extend(certain.map(|(i, _)| (*i, Outcome::from(cause.clone()))));
                }
            }
        }
        links.iter_mut().for_each(|link| link.place_in(cluster));
        for (i, outcome) in outcomes {
            if let Some(finding) = links[i].finding.as_mut() {
                outcome.replace(finding);
            }
        }
        Ok(())
    }

    /// First the other cluster brings what the question lacks there, and then the copies' own. The inner error is
    /// the other cluster's.
    async fn ask_both<T>(
        &mut self,
        own: &SmolStr,
        other: &SmolStr,
        question: impl Fn(&Snapshot, &mut Needs, &Snapshot, &mut Needs) -> T,
    ) -> Result<anyhow::Result<T>, Error> {
        if let Err(error) = self.reach(other).await {
            return Ok(Err(error));
        }
        let Some((here, there)) = self.pair(own, other) else { return Ok(Err(anyhow::anyhow!("it was not opened"))) };
        if let Err(error) =
            there.ask(|there, needs| question(&here.snapshot, &mut Needs::default(), there, needs)).await
        {
            return Ok(Err(error.into()));
        }
        here.ask(|here, needs| question(here, needs, &there.snapshot, &mut Needs::default())).await.map(Ok)
    }

    /// Where to look for the link's source. The inner error is why there is no such place.
    async fn searches_for(
        &mut self,
        cluster: &SmolStr,
        link: &Link,
        published: &mut Published,
    ) -> Result<Result<Vec<Search>, Cause>, Error> {
        let remote = link.finding.as_ref().and_then(|finding| finding.remote.as_ref());
        let facts = remote.zip(self.get(cluster)).and_then(|(remote, Inventory { snapshot, .. })| {
            let kind = snapshot.catalog.get(&link.object.resource)?.clone();
            Some((&remote.stated, kind, remote.policy(snapshot.profiles())?.profile.kcp))
        });
        let Some((stated, kind, is_in_kcp)) = facts else { return Ok(Ok(Vec::new())) };
        let named =
            if is_in_kcp { self.workspace_named(&stated.cluster) } else { Ok(self.cluster_named(&stated.cluster)) };
        let (others, by) = match named {
            Ok(Some(named)) => (vec![named], Identity::Name),
            Ok(None) if stated.uid.is_empty() => return Ok(Ok(Vec::new())),
            Ok(None) => (self.named_clusters(), Identity::Uid),
            Err(cause) => return Ok(Err(cause)),
        };
        if let Some(inventory) = self.get(cluster).filter(|_| is_in_kcp && published.is_none()) {
            *published = Some(inventory.published_resources().await?);
        }
        let kinds = match published.as_ref().filter(|_| is_in_kcp) {
            None => vec![SourceKind::same_as(&kind)],
            Some(Ok(published)) if self.is_left_by_workspace(cluster, link, &stated.cluster, published) => {
                return Ok(Err(SyncFault::Unbound(stated.cluster.clone()).into()));
            }
            Some(Ok(published)) => SourceKind::published(&kind, published),
            Some(Err(unseen)) => return Ok(Err(Cause::Unseen(unseen.clone().into()))),
        };
        if kinds.is_empty() {
            return Ok(Err(Cause::NotPublished(kind.kind)));
        }
        let search = |cluster| Search { cluster, kinds: kinds.clone(), by };
        Ok(Ok(others.into_iter().filter(|other| other != cluster).map(search).collect()))
    }

    /// Whether the workspace binds none of the exports whose agent could have made this copy.
    fn is_left_by_workspace(&self, cluster: &str, link: &Link, workspace: &str, published: &[Publication]) -> bool {
        let (Some(kcp), Some(Inventory { snapshot, .. })) = (&self.kcp, self.get(cluster)) else { return false };
        let Some(copy) = snapshot.get(&link.object.address()) else { return false };
        let makes = |it: &&Publication, kind: &Kind| {
            it.is_of(Side::Service, kind) || it.related_from_kcp(&kind.resource).next().is_some()
        };
        let is_unbound = |publication: &Publication| {
            let local = publication.kind_in(Side::Service, &snapshot.catalog);
            local.is_some_and(|local| kcp.is_surely_unbound(workspace, (publication, local), copy.object))
        };
        let mut makers = published.iter().filter(|it| makes(it, copy.kind)).peekable();
        makers.peek().is_some() && makers.all(is_unbound)
    }
}

impl Inventory {
    pub(super) async fn published_resources(&self) -> Result<Result<Vec<Publication>, Unseen>, Error> {
        let Some(kind) = self.snapshot.catalog.get(PUBLISHED_RESOURCES) else {
            let read = Read { resource: PUBLISHED_RESOURCES.into(), scope: Scope::All };
            let unseen =
                self.hidden_kind(&read.resource).or(self.is_dump().then_some(Unseen::Objects(read, Why::NotInDump)));
            return Ok(unseen.map_or(Ok(Vec::new()), Err));
        };
        let mut found = bodies(self.reader(), kind, Scope::All).await?;
        Ok(found.unseen.pop().filter(|_| !self.is_dump()).map_or(Ok(publications(&found.kept)), Err))
    }
}
