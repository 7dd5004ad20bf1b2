//! What would mend each thing that is left.

use super::{Left, PodUse, Rollout};
use crate::{
    consumers::Exposure,
    judge::{Link, Reference, State, operators::Unproven, rotation::Holdup},
    remedy::{Kubectl, Remedy},
};

/// Any change of a source has its copier look at it again.
const NUDGE: &str = "force-sync";
const RESTARTABLE: [&str; 3] = ["deployments.apps", "statefulsets.apps", "daemonsets.apps"];

impl Rollout {
    pub fn remedy(&self, left: &Left<'_>) -> Remedy {
        match left {
            Left::Copy(Holdup::Upstream(link) | Holdup::Behind(link) | Holdup::Unproven(link)) => self.for_copy(link),
            Left::Copy(Holdup::NoSource | Holdup::NoCopies | Holdup::Unseen) => Remedy::new("check the name"),
            Left::Holder(holder) => holder.remedy(Some(&self.family.root)),
            Left::Pods { worst, pods } => for_pods(worst, pods),
        }
    }

    fn for_copy(&self, link: &Link) -> Remedy {
        let unproven = link.finding.as_ref().and_then(|finding| finding.unproven);
        let left_behind = [State::Orphaned, State::Untargeted].into_iter().find(|state| link.is_in_any(&[*state]));
        if let Some(state) = left_behind {
            let prune = Kubectl::beside(&["provenance", "prune", "--state", state.as_str()], &link.object);
            Remedy::new("nothing will update it: delete it once nothing needs it").by(prune)
        } else if link.is_unknown() || link.is_in_any(&[State::Conflict, State::Unfilled]) {
            Remedy::new("see why").by(Kubectl::on(&["provenance", "explain"], &link.object))
        } else if matches!(unproven, Some(Unproven::Frozen | Unproven::Pinned)) {
            Remedy::new("a sync brings it nothing new: change its resource")
        } else {
            self.to_have_it_written(link)
        }
    }

    fn to_have_it_written(&self, link: &Link) -> Remedy {
        let annotate = |object: &Reference, key: &str| {
            Kubectl::on(&["annotate", "--overwrite"], object).with(format!("{key}={}", self.time.as_second()))
        };
        // A reader is itself the resource that has to sync.
        let resource = [&link.object].into_iter().chain(link.source()).find(|object| object.is_custom_resource());
        let first = if link.is_in_any(&[State::Failing]) { "mend what it reports, then " } else { "" };
        match (resource, link.source()) {
            (Some(resource), _) => Remedy {
                words: format!("{first}have the operator sync {resource}"),
                command: self.sync_annotations.get(&resource.location()).map(|key| annotate(resource, key)),
            },
            (None, Some(source)) => Remedy::new("have the copier write it again; delete it first if it is immutable")
                .by(annotate(source, NUDGE)),
            (None, None) => Remedy::new("see why").by(Kubectl::on(&["provenance", "explain"], &link.object)),
        }
    }
}

fn for_pods(worst: &PodUse, pods: &[&Reference]) -> Remedy {
    let PodUse { pod, workload, of, exposure, is_ending, ignores_restarts, .. } = worst;
    let delete = pods.iter().fold(Kubectl::beside(&["delete"], pod), |command, pod| command.with(pod.kubectl_name()));
    let restart = match workload {
        Some(workload) if RESTARTABLE.contains(&workload.resource.as_str()) && !ignores_restarts => {
            Remedy::new("restart it").by(Kubectl::on(&["rollout", "restart"], workload))
        }
        Some(_) => Remedy::new("delete those Pods").by(delete),
        None => Remedy::new("delete the Pod, and make it again").by(delete),
    };
    match exposure {
        _ if *is_ending => Remedy::new("wait for it to end"),
        Exposure::ObjectBehind => Remedy::new(format!("mend {of} first")),
        Exposure::SharesAValue => Remedy::new("name the rotated key with --key, since this may share only another"),
        Exposure::CachedOnNode => Remedy::new(format!("give {of} a new name; a restart does not help")),
        Exposure::ObjectGone => {
            Remedy::new(format!("make {of} again or stop using it, then restart; or vouch for it with --ignore-object"))
        }
        Exposure::Old | Exposure::OrderUnknown | Exposure::ReadOnce => restart,
        Exposure::VolumeBehind | Exposure::Reloaded | Exposure::TakenSince | Exposure::NotTaken => {
            Remedy::new("wait, for two minutes from the write")
        }
    }
}
