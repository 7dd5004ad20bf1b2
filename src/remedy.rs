//! What someone could do about a finding. We only print it.

use smol_str::SmolStr;

use crate::record::Source;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remedy {
    pub words: String,
    pub command: Option<Kubectl>,
}

/// A command, as words that are not yet quoted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kubectl {
    pub cluster: SmolStr,
    pub namespace: SmolStr,
    pub words: Vec<String>,
}

impl Remedy {
    pub fn new(words: impl Into<String>) -> Self {
        Self { words: words.into(), command: None }
    }

    pub fn by(self, command: Kubectl) -> Self {
        Self { command: Some(command), ..self }
    }
}

impl Kubectl {
    /// In the object's namespace, without naming it.
    pub fn beside(words: &[&str], object: &Source) -> Self {
        let words = words.iter().map(ToString::to_string).collect();
        Self { cluster: object.cluster.clone(), namespace: object.namespace.clone(), words }
    }

    pub fn on(verb: &[&str], object: &Source) -> Self {
        Self::beside(verb, object).with(object.kubectl_name())
    }

    pub fn with(mut self, word: impl Into<String>) -> Self {
        self.words.push(word.into());
        self
    }
}
