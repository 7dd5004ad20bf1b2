//! Whether a source itself allows a copy in this namespace. Only such a source is ever inferred, so
//! forged markers reveal no more than the tenant could have had copied anyway.

use serde::Deserialize;
use serde_json::Value;

use super::{
    Context,
    view::{Answer, Gap, Lookup, Read, Stored, View},
};
use crate::{
    index::{NAMESPACES, Scope},
    object::{LIST_BUDGET, Object, PatternMatch},
    policy::{
        Selector,
        profile::{Dialect, Locator, Marker, Method, Permit, Profile, RuleField},
    },
    record::Source,
};

/// `No` also where the locator has no rule by which a source could permit anything.
pub fn source_permits(cx: &Context<'_>, profile: &Profile, locator: &Locator, source: &Source) -> Answer {
    permits_from(cx, &cx.view, profile, locator, source)
}

/// `there` is a view of the source's cluster.
fn permits_from(cx: &Context<'_>, there: &View<'_>, profile: &Profile, locator: &Locator, source: &Source) -> Answer {
    let is_named = names_the_copy(cx, there, locator, source);
    if (source.cluster.is_empty() && source.namespace == cx.object.namespace) || is_named != Answer::Yes {
        return is_named;
    }
    let dialect = profile.dialect;
    let concerns_copy = |permit: &&Permit| concerns_copy(cx, profile, permit);
    let holds = |permit: &Permit| match grantor(there, permit, source) {
        Lookup::Found(grantor) => Rule { cx, dialect, permit, grantor }.holds(),
        Lookup::Absent => Answer::No,
        Lookup::Unknown(gap) => Answer::Unknown(gap),
    };
    let is_granted = Answer::any(locator.permits.iter().filter(concerns_copy).map(holds));
    Answer::all([is_granted].into_iter().chain(locator.narrows.iter().filter(concerns_copy).map(holds)))
}

/// A source that now names another copy has left this one behind.
fn names_the_copy(cx: &Context<'_>, there: &View<'_>, locator: &Locator, source: &Source) -> Answer {
    let Some(path) = &locator.copy_name else { return Answer::Yes };
    match there.get(&source.resource, &source.namespace, &source.name) {
        Lookup::Found(Stored { kind, object }) => match object.field(path).and_then(<[Value]>::first) {
            Some(name) => (name == cx.object.name.as_str()).into(),
            None => Answer::Unknown(Gap::missing_field(kind, object, path.as_str())),
        },
        Lookup::Absent => Answer::No,
        Lookup::Unknown(gap) => Answer::Unknown(gap),
    }
}

fn concerns_copy(cx: &Context<'_>, profile: &Profile, permit: &Permit) -> bool {
    let is_true = |marker: &Marker| marker.read(cx.object).is_some_and(|value| profile.dialect.is_true(&value));
    permit.for_copies_with.as_ref().is_none_or(is_true)
}

/// Whether the tool gives such a copy no other name than its source's.
pub fn needs_same_name(cx: &Context<'_>, profile: &Profile, locator: &Locator) -> bool {
    (!locator.permits.is_empty() && locator.permits.iter().all(|permit| permit.same_name))
        || locator.narrows.iter().any(|permit| permit.same_name && concerns_copy(cx, profile, permit))
}

/// Whether the tool asks the source before it copies this kind.
pub fn is_checked(cx: &Context<'_>, locator: &Locator) -> bool {
    (!locator.permits.is_empty() || locator.copy_name.is_some()) && !locator.unchecked_for.contains(&cx.kind.resource)
}

/// Whether the tool would make this copy from this source now, in any way that the markers fit.
pub fn tool_would_copy(cx: &Context<'_>, profile: &Profile, source: &Source) -> Answer {
    tool_would_copy_from(cx, &cx.view, profile, source)
}

/// The same, where `there` is a view of the source's cluster.
pub fn tool_would_copy_from(cx: &Context<'_>, there: &View<'_>, profile: &Profile, source: &Source) -> Answer {
    let mut locators = profile.locators_for(cx.object).filter(|l| !matches!(l.method, Method::Agent)).peekable();
    if locators.peek().is_none() {
        return Answer::Yes;
    }
    Answer::any(
        locators.map(|l| if is_checked(cx, l) { permits_from(cx, there, profile, l, source) } else { Answer::Yes }),
    )
}

/// About how much work it is to ask this source, in the unit of [`LIST_BUDGET`].
pub fn cost_of_asking(profile: &Profile, locator: &Locator, source: &Object) -> usize {
    let mut cost = 0;
    for permit in locator.rules() {
        let texts = |field: &RuleField| field.texts(source).unwrap_or_default();
        cost += permit.selector.iter().flat_map(texts).map(|selector| selector.len()).sum::<usize>();
        for text in permit.lists().flat_map(texts) {
            cost += source.namespace_list(profile.dialect.patterns, &text).cost();
            if cost > LIST_BUDGET {
                return cost;
            }
        }
    }
    cost
}

/// The object that carries the rule: the source, or its namesake of another kind.
fn grantor<'a>(there: &View<'a>, permit: &Permit, source: &Source) -> Lookup<Stored<'a>> {
    match there.get(permit.resource.as_ref().unwrap_or(&source.resource), &source.namespace, &source.name) {
        Lookup::Found(found) if permit.resource.is_none() && found.object.uid != source.uid => Lookup::Absent,
        other => other,
    }
}

/// `None` if it is not understood.
pub fn selector_in(dialect: Dialect, value: &Value) -> Option<Selector> {
    let structured = || Selector::deserialize(value).ok().filter(|selector| selector.validate().is_ok());
    value.as_str().map_or_else(structured, |text| dialect.selector(text))
}

struct Rule<'a, 'c> {
    cx: &'a Context<'c>,
    dialect: Dialect,
    permit: &'a Permit,
    grantor: Stored<'a>,
}

impl Rule<'_, '_> {
    fn holds(&self) -> Answer {
        let permit = self.permit;
        let grantor = self.grantor.object;
        if !permit.is_switched_on(self.dialect, grantor) || (permit.same_name && grantor.name != self.cx.object.name) {
            return Answer::No;
        }
        let answers =
            [self.covers_namespace(), self.spares_namespace()].map(|answer| answer.unwrap_or_else(Answer::Unknown));
        Answer::all(answers.into_iter().chain([self.namespace_points_back()]))
    }

    /// Whether no exception names the namespace.
    fn spares_namespace(&self) -> Result<Answer, Gap> {
        let mut answers = Vec::new();
        for field in &self.permit.except_namespaces {
            answers.extend(self.match_lists(field)?.into_iter().map(|outcome| match outcome {
                PatternMatch::NoMatch => Answer::Yes,
                PatternMatch::Unknown(pattern) => self.not_understood(&pattern),
                PatternMatch::Matches | PatternMatch::Wildcard | PatternMatch::Rejected => Answer::No,
            }));
        }
        Ok(Answer::all(answers))
    }

    fn namespace_points_back(&self) -> Answer {
        let markers = &self.permit.namespace_points_back;
        let from = &self.grantor.object.namespace;
        if markers.is_empty() {
            return Answer::Yes;
        }
        self.ask_namespace(|namespace| markers.iter().any(|marker| marker.read(namespace).as_ref() == Some(from)))
    }

    fn covers_namespace(&self) -> Result<Answer, Gap> {
        let permit = self.permit;
        let selectors = self.values(permit.selector.as_slice())?;
        if permit.all_if_unset && selectors.is_empty() && self.values(&permit.namespaces)?.is_empty() {
            return Ok(Answer::Yes);
        }
        let mut answers = Vec::new();
        for field in &permit.namespaces {
            for outcome in self.match_lists(field)? {
                answers.push(match outcome {
                    PatternMatch::Matches => return Ok(Answer::Yes),
                    PatternMatch::Rejected => return Ok(Answer::No),
                    PatternMatch::NoMatch => Answer::No,
                    PatternMatch::Wildcard => self.wildcard_applies(),
                    PatternMatch::Unknown(pattern) => self.not_understood(&pattern),
                });
            }
        }
        answers.extend(selectors.iter().map(|selector| self.selects_namespace(selector)));
        for field in &permit.unevaluated {
            if !self.values(std::slice::from_ref(field))?.is_empty() {
                answers.push(self.not_understood(field.name()));
            }
        }
        Ok(Answer::any(answers))
    }

    /// A field in the body can hold any number of lists. Those past the budget of one are unknown.
    fn match_lists(&self, field: &RuleField) -> Result<Vec<PatternMatch>, Gap> {
        let Stored { kind, object } = self.grantor;
        let syntax = self.dialect.patterns;
        let mut outcomes = Vec::new();
        let mut spent = 0;
        for text in field.texts(object).ok_or_else(|| Gap::missing_field(kind, object, field.name()))? {
            if spent > LIST_BUDGET {
                outcomes.push(PatternMatch::Unknown(field.name().into()));
                break;
            }
            let list = object.namespace_list(syntax, &text);
            spent += list.cost();
            outcomes.push(list.matches(&self.cx.object.namespace));
        }
        Ok(outcomes)
    }

    /// The values that are set in these fields of the grantor.
    fn values(&self, fields: &[RuleField]) -> Result<Vec<Value>, Gap> {
        let Stored { kind, object } = self.grantor;
        let mut values = Vec::new();
        for field in fields {
            values.extend(field.values(object).ok_or_else(|| Gap::missing_field(kind, object, field.name()))?);
        }
        let is_unset = |value: &Value| value.as_str().is_some_and(|text| self.dialect.is_unset(text));
        values.retain(|value| !(self.permit.all_if_unset && is_unset(value)));
        Ok(values)
    }

    fn wildcard_applies(&self) -> Answer {
        match &self.permit.wildcard_except {
            Some(exception) => self.ask_namespace(|namespace| !exception.is_on(namespace)),
            None => Answer::Yes,
        }
    }

    fn selects_namespace(&self, value: &Value) -> Answer {
        match selector_in(self.dialect, value) {
            Some(selector) if selector.is_empty() => Answer::Yes,
            Some(selector) => self.ask_namespace(|namespace| selector.matches(&namespace.labels)),
            None => self.not_understood(&value.as_str().map_or_else(|| value.to_string(), String::from)),
        }
    }

    fn ask_namespace(&self, question: impl FnOnce(&Object) -> bool) -> Answer {
        let name = &self.cx.object.namespace;
        match self.cx.view.namespace(name).found() {
            Some(namespace) => question(namespace.object).into(),
            // The copy is in it, so it exists even if our list lacks it.
            None => Answer::Unknown(Gap::Unread(Read { resource: NAMESPACES.into(), scope: Scope::object("", name) })),
        }
    }

    fn not_understood(&self, rule: &str) -> Answer {
        Answer::Unknown(Gap::RuleNotUnderstood { object: self.grantor.address(), rule: rule.into() })
    }
}
