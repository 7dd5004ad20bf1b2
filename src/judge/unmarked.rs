//! Why a copy has no record, and whether it should have one.

use std::fmt;

use smol_str::SmolStr;

use crate::{
    decision::{Context, NamespaceMode, OptIn, harm::keeps_inherited_record, reason::Obstacle},
    object::names,
    policy::{Aversion, Policy},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Unmarked {
    NotOptedIn(SmolStr, NamespaceMode),
    /// With the name of the copier's profile.
    NoPolicy(String),
    WouldHarm(&'static Aversion),
    /// The copier's policies leave it out, by a selector or because they only observe.
    NotSelected,
    /// It is older than its policy, which marks no existing copy.
    BackfillOff,
    /// Nothing that could be read shows that we are installed.
    NoSignOfInstallation,
    /// A policy should have marked it, or may have had to.
    Missed,
}

impl Unmarked {
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotOptedIn(..) => "NotOptedIn",
            Self::NoPolicy(_) => "NoPolicy",
            Self::WouldHarm(_) => "WouldHarm",
            Self::NotSelected => "NotSelected",
            Self::BackfillOff => "BackfillOff",
            Self::NoSignOfInstallation | Self::Missed => "NoRecord",
        }
    }

    pub fn needs_attention(&self) -> bool {
        *self == Self::Missed
    }

    /// `copier` is the first policy, or else the built-in profile, that the markers fit. With `None` several do.
    pub(super) fn of(cx: &Context<'_>, copier: Option<&Policy>) -> Vec<Self> {
        let is_policy = |copier: &Policy| cx.policies.iter().any(|policy| std::ptr::eq(policy, copier));
        let no_policy = copier.filter(|copier| cx.knows_all_policies && !is_policy(copier));
        let no_policy = no_policy.map(|copier| Self::NoPolicy(copier.profile.name.clone()));
        if matches!(cx.opt_in, OptIn::No) {
            return [Self::NotOptedIn(cx.object.namespace.clone(), cx.namespace_mode)]
                .into_iter()
                .chain(no_policy)
                .collect();
        }
        if let Some(aversion) = copier.and_then(|copier| harm_by(cx, copier)).or_else(|| keeps_inherited_record(cx)) {
            return vec![Self::WouldHarm(aversion)];
        }
        vec![no_policy.unwrap_or_else(|| Self::by_policies(cx))]
    }

    fn by_policies(cx: &Context<'_>) -> Self {
        let fits = |policy: &&Policy| policy.profile.locators_for(cx.object).next().is_some();
        let reasons: Vec<_> = cx.policies.iter().filter(fits).map(|policy| Self::by_policy(cx, policy)).collect();
        match (reasons.first(), &cx.opt_in) {
            _ if reasons.contains(&Self::Missed) => Self::Missed,
            (_, OptIn::Excluded) => Self::NotSelected,
            (_, OptIn::Yes(_) | OptIn::NotBack) if !cx.knows_all_policies => Self::Missed,
            (Some(reason), _) => reason.clone(),
            (None, _) if cx.knows_all_policies => Self::NotSelected,
            (None, _) => Self::NoSignOfInstallation,
        }
    }

    fn by_policy(cx: &Context<'_>, policy: &Policy) -> Self {
        let is_older = cx.object.created_at().zip(policy.created).is_some_and(|(copy, policy)| copy < policy);
        match cx.obstacle(policy) {
            Some(
                Obstacle::NamespaceExcluded
                | Obstacle::KindNotCovered
                | Obstacle::NamespaceNotSelected
                | Obstacle::ObjectNotSelected
                | Obstacle::Observing,
            ) => Self::NotSelected,
            _ if is_older && (!policy.backfill || policy.profile.refuses_repair) => Self::BackfillOff,
            _ => Self::Missed,
        }
    }
}

fn harm_by(cx: &Context<'_>, policy: &Policy) -> Option<&'static Aversion> {
    if let Obstacle::Harm(aversion) = cx.obstacle(policy)? { Some(aversion) } else { None }
}

impl fmt::Display for Unmarked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotOptedIn(namespace, NamespaceMode::OptOut) => write!(
                f,
                "namespace {namespace} has opted out with the label {}={}",
                names::OPT_IN_LABEL,
                names::OPT_OUT_VALUE
            ),
            Self::NotOptedIn(namespace, NamespaceMode::OptIn) => write!(
                f,
                "namespace {namespace} has not opted in with the label {}={}",
                names::OPT_IN_LABEL,
                names::OPT_IN_VALUE
            ),
            Self::NoPolicy(profile) => write!(f, "no policy for this kind has the profile {profile}"),
            Self::WouldHarm(aversion) => write!(f, "our marks are left off: {}", aversion.because),
            Self::NotSelected => write!(f, "no policy is set to mark it; `kubectl provenance explain` says why"),
            Self::BackfillOff => write!(f, "it is older than its policy, which marks no existing copy"),
            Self::NoSignOfInstallation => write!(f, "it has no record, and nothing shows that a policy should mark it"),
            Self::Missed => write!(f, "it has no record; `kubectl provenance explain` says why"),
        }
    }
}
