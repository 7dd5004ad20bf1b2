//! From the objects of one cluster to links.

use std::collections::BTreeSet;

use super::{Inventory, decisions::would_change};
use crate::{
    cluster::Error,
    decision::view::Stored,
    judge::{self, Depth, Finding, Link, Needs, Reference, Snapshot, Targets, operators::Operators},
    object::Address,
};

impl Inventory {
    /// The links of those objects that are copies, or that an observing policy would change. At the depth of the
    /// cluster, an address that a source targets gets a link for the missing copy.
    pub async fn links(&mut self, addresses: &[Address], depth: Depth) -> Result<Vec<Link>, Error> {
        if depth == Depth::Copy {
            self.read_custom_resources(&BTreeSet::from_iter(addresses.iter().map(|it| it.namespace.as_str()))).await?;
        }
        let findings = self.findings(addresses, depth).await?;
        let snapshot = &self.snapshot;
        let targets = (depth == Depth::Cluster).then(|| Targets::of(snapshot));
        let operators = Operators::of(snapshot);
        let rehearses = depth != Depth::Lineage && snapshot.has_observers();
        let linked = |bare: &Link, finding: Finding| Link {
            external: finding.source.iter().flat_map(|source| operators.external(&source.address())).collect(),
            finding: Some(finding),
            ..bare.clone()
        };
        let mut links = Vec::with_capacity(findings.iter().map(|judged| judged.present.len()).sum());
        for (address, Judged { mut present, absent }) in addresses.iter().zip(findings) {
            let missing = targets.as_ref().and_then(|targets| targets.judge(address, &mut present));
            if let Some((kind, object)) =
                (rehearses || !present.is_empty()).then(|| snapshot.world.index.peek(address)).flatten()
            {
                let would_change = if rehearses { would_change(&snapshot.world, kind, &object) } else { Vec::new() };
                let bare = Link { would_change, ..Link::at(kind, &object) };
                if present.is_empty() && !bare.would_change.is_empty() {
                    links.push(bare.clone());
                }
                links.extend(present.into_iter().map(|finding| linked(&bare, finding)));
            }
            for finding in absent.into_iter().chain(missing) {
                let Some(table) = snapshot.world.index.table(&address.resource) else { continue };
                let object = Reference::new(&table.kind, &address.namespace, &address.name, &Default::default());
                links.push(linked(&Link { object, is_missing: true, ..Link::default() }, finding));
            }
        }
        Ok(links)
    }

    /// Only an object that lacked something is judged again.
    async fn findings(&mut self, addresses: &[Address], depth: Depth) -> Result<Vec<Judged>, Error> {
        let mut all = vec![Judged::default(); addresses.len()];
        let mut pending: Vec<_> = (0..addresses.len()).collect();
        let judge_pending = |snapshot: &Snapshot, needs: &mut Needs| {
            let operators = Operators::of(snapshot);
            pending.retain(|&i| {
                let consulted;
                (all[i], consulted) = Judged::at(snapshot, &operators, &addresses[i], depth);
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

/// The findings for one address.
#[derive(Clone, Default)]
struct Judged {
    /// For the object that is there.
    present: Vec<Finding>,
    /// For one that operators should have made.
    absent: Vec<Finding>,
}

impl Judged {
    fn at(snapshot: &Snapshot, operators: &Operators<'_>, address: &Address, depth: Depth) -> (Self, Needs) {
        let Some((kind, object)) = &snapshot.world.index.peek(address) else {
            let (absent, needs) =
                if depth == Depth::Cluster { operators.judge_absent(address) } else { Default::default() };
            return (Self { absent, ..Self::default() }, needs);
        };
        let copy = Stored { kind, object };
        let (mut present, needs) = judge::findings(operators, copy, depth);
        // Most of these lists have one item, in room for four.
        present.shrink_to_fit();
        (Self { present, ..Self::default() }, needs)
    }
}
