//! From the objects of one cluster to links.

use super::{Inventory, decisions::would_change};
use crate::{
    cluster::Error,
    decision::view::Stored,
    judge::{self, Depth, Finding, Link, Needs, Reference, Snapshot, Targets},
    object::Address,
};

impl Inventory {
    /// The links of those objects that are copies, or that an observing policy would change. At the depth of the
    /// cluster, an address that a source targets gets a link for the missing copy.
    pub async fn links(&mut self, addresses: &[Address], depth: Depth) -> Result<Vec<Link>, Error> {
        let findings = self.findings(addresses, depth).await?;
        let snapshot = &self.snapshot;
        let targets = (depth == Depth::Cluster).then(|| Targets::of(snapshot));
        let mut links = Vec::with_capacity(findings.iter().map(Vec::len).sum());
        for (address, mut findings) in addresses.iter().zip(findings) {
            let missing = targets.as_ref().and_then(|targets| targets.judge(address, &mut findings));
            let rehearses = depth != Depth::Lineage && snapshot.has_observers();
            if let Some((kind, object)) =
                (rehearses || !findings.is_empty()).then(|| snapshot.world.index.peek(address)).flatten()
            {
                let would_change = if rehearses { would_change(&snapshot.world, kind, &object) } else { Vec::new() };
                let bare = Link { object: Reference::to(kind, &object), would_change, ..Link::default() };
                if findings.is_empty() && !bare.would_change.is_empty() {
                    links.push(bare.clone());
                }
                links.extend(findings.into_iter().map(|finding| Link { finding: Some(finding), ..bare.clone() }));
            }
            if let Some((finding, kind)) = missing.zip(snapshot.world.index.table(&address.resource).map(|it| &it.kind))
            {
                let object = Reference::new(kind, &address.namespace, &address.name, &Default::default());
                links.push(Link { object, is_missing: true, finding: Some(finding), ..Link::default() });
            }
        }
        Ok(links)
    }

    /// Only an object that lacked something is judged again.
    async fn findings(&mut self, addresses: &[Address], depth: Depth) -> Result<Vec<Vec<Finding>>, Error> {
        let mut all = vec![Vec::new(); addresses.len()];
        let mut pending: Vec<_> = (0..addresses.len()).collect();
        let judge_pending = |snapshot: &Snapshot, needs: &mut Needs| {
            pending.retain(|&i| {
                let Some((kind, object)) = &snapshot.world.index.peek(&addresses[i]) else { return false };
                let (findings, consulted) = judge::findings(snapshot, Stored { kind, object }, depth);
                all[i] = findings;
                // Most of these lists have one item, in room for four.
                all[i].shrink_to_fit();
                let lacking = snapshot.lacks(consulted);
                let stays = !lacking.is_empty();
                needs.add(lacking);
                stays
            })
        };
        self.ask(judge_pending).await?;
        Ok(all)
    }
}
