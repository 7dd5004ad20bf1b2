//! The namespaces in which a copier makes copies, as its own settings limit them.

use wildmatch::WildMatch;

use super::{
    profile::{NamespaceSetting, PatternSyntax, Profile, Regex},
    spec::Agent,
    validator::Validator,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Territory {
    /// Empty for all.
    only: Vec<Pattern>,
    except: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq)]
enum Pattern {
    Glob(WildMatch),
    Regex(Regex),
}

impl Territory {
    pub fn includes(&self, namespace: &str) -> bool {
        let matches = |pattern: &Pattern| match pattern {
            Pattern::Glob(glob) => glob.matches(namespace),
            Pattern::Regex(Regex(regex)) => regex.is_match(namespace),
        };
        (self.only.is_empty() || self.only.iter().any(matches)) && !self.except.iter().any(matches)
    }
}

impl Validator<'_> {
    pub(super) fn territory(&mut self, agent: &Agent, profile: &Profile) -> Territory {
        Territory {
            only: self.patterns("targetNamespaces", &agent.target_namespaces, &profile.target_namespaces),
            except: self.patterns("excludeNamespaces", &agent.exclude_namespaces, &profile.exclude_namespaces),
        }
    }

    fn patterns(&mut self, field: &str, texts: &[String], setting: &NamespaceSetting) -> Vec<Pattern> {
        let compile = |(i, text): (usize, &String)| match setting.patterns {
            PatternSyntax::Glob => Some(Pattern::Glob(WildMatch::new(text.trim()))),
            PatternSyntax::Regex => Regex::try_from(text.clone())
                .map_err(|message| self.fail(format!("spec.agent.{field}[{i}]"), message))
                .ok()
                .map(Pattern::Regex),
        };
        texts.iter().enumerate().filter_map(compile).collect()
    }
}
