//! An audit as it leaves the terminal: with all that standard error would have said of it.

use k8s_openapi::jiff::Timestamp;

use crate::{
    cli::output,
    inventory::{Clusters, Origin},
    judge::{
        Link,
        audit::{Audit, Criteria},
    },
    words::count,
};

pub struct Report<'a> {
    pub audit: &'a Audit,
    pub criteria: &'a Criteria,
    pub clusters: &'a Clusters,
    /// Empty for all.
    pub namespace: &'a str,
    /// The flags that left copies out.
    pub narrowed_by: Vec<String>,
}

impl Report<'_> {
    /// Without the objects that only an observing policy has an interest in.
    pub fn copies(&self) -> impl Iterator<Item = &Link> {
        self.audit.shown().iter().filter(|link| link.finding.is_some())
    }

    /// `None` for a dump.
    pub fn server(&self) -> Option<&str> {
        if let Origin::Cluster(url) = self.clusters.home.origin() { Some(url) } else { None }
    }

    pub fn time(&self) -> Timestamp {
        self.clusters.home.snapshot.now
    }

    /// What makes the audit fail, besides the copies that are shown.
    pub fn gaps(&self) -> Vec<String> {
        let hidden = self.hidden_failures().into_iter().collect();
        [output::warnings(&self.audit.unseen), output::expiries(&self.criteria.exceptions), hidden].concat()
    }

    pub fn hidden_failures(&self) -> Option<String> {
        let fails = |link: &&Link| link.exception.is_none() && link.is_in_any(&self.criteria.fail_on);
        let number = self.audit.hidden().iter().filter(fails).count();
        (number > 0).then(|| format!("--state hides {} that --fail-on names", count(number, "copy", "copies")))
    }

    /// `None` if it lists every copy.
    pub fn narrowing(&self) -> Option<String> {
        (!self.narrowed_by.is_empty()).then(|| format!("only the copies that pass {}", self.narrowed_by.join(" and ")))
    }

    /// What limits its verdicts.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = output::limits(self.clusters, &self.audit.links);
        if self.clusters.home.origin() == Origin::EmptyDump {
            notes.push("the dump is an empty List, which kubectl also prints when it has been refused".into());
        }
        notes
    }

    pub fn standing(&self, link: &Link) -> Standing {
        match link.exception {
            Some(_) => Standing::Excepted,
            None if link.is_unknown() => Standing::NotJudged,
            None if !self.criteria.failures_of(link).is_empty() => Standing::Fails,
            None if link.needs_attention() => Standing::Tolerated,
            None => Standing::Healthy,
        }
    }
}

/// The worst come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Fails,
    NotJudged,
    /// It needs attention, but `--fail-on` does not name its state.
    Tolerated,
    Excepted,
    Healthy,
}

impl Standing {
    pub fn needs_attention(self) -> bool {
        self <= Self::Tolerated
    }
}

/// Why the copy stands as it does, in words: all that is against it, or else its strongest ground.
pub fn why(link: &Link) -> String {
    let mut reasons = Vec::from_iter(link.causes().iter().map(ToString::to_string));
    if reasons.is_empty() {
        reasons.extend(link.grounds().first().map(|ground| ground.message().into()));
    }
    let unmarked = link.finding.iter().flat_map(|finding| &finding.unmarked);
    reasons.extend(unmarked.filter(|it| it.needs_attention()).map(ToString::to_string));
    reasons.extend(link.exception.iter().map(|exception| format!("excepted: {}", exception.reason)));
    reasons.join("; ")
}
