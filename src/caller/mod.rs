//! Telling the API server from other callers. It sends no credentials, but only it and the cluster's
//! administrators can read the registration. So the registered path is `/mutate/<token>`.

#[cfg(test)]
mod tests;
mod token;

use std::time::{Duration, Instant};

use crate::record::KeyRing;
pub use token::Token;
use token::is_same_secret;

/// The path without a secret. Only `--standalone` answers there.
pub const OPEN_PATH: &str = "/mutate";
/// The path of a registration that names none, as a fresh one from the manifests does.
pub const NO_PATH: &str = "/";
/// The words with which a stranger is refused. `doctor` looks for them.
pub const REFUSAL: &str = "kube-provenance answers only the API server";
/// For every API server to pick up a new path, and for the calls in flight.
pub const OVERLAP: Duration = Duration::from_secs(10);

pub fn secret_path(token: Token, keys: &KeyRing) -> Option<String> {
    Some(format!("{OPEN_PATH}/{}", token.sign(keys)?))
}

fn segment_of(path: &str) -> Option<&str> {
    path.strip_prefix(OPEN_PATH)?.strip_prefix('/')
}

pub fn token_in(path: &str, keys: &KeyRing) -> Option<Token> {
    Token::verify(segment_of(path)?, keys)
}

/// The key that a secret path claims to be signed with.
pub fn named_key(path: &str) -> Option<u32> {
    Some(Token::parse(segment_of(path)?)?.key)
}

/// Whether it has the form of a secret path, under whichever key.
pub fn is_secret_path(path: &str) -> bool {
    named_key(path).is_some()
}

/// The paths that the API server may be calling. It has no `Debug`, so that it cannot be logged.
#[derive(Default)]
pub struct Gate {
    registered: Option<String>,
    /// Each with the time at which its overlap ends.
    replaced: Vec<(String, Instant)>,
}

impl Gate {
    /// For `--standalone`.
    pub fn open() -> Self {
        Self { registered: Some(OPEN_PATH.into()), replaced: Vec::new() }
    }

    /// `None` if there is no registration. A path without a secret is never admitted, whoever registers it.
    pub fn follow(&mut self, path: Option<&str>, now: Instant) {
        self.replaced.retain(|(_, until)| now < *until);
        let secret = path.filter(|path| is_secret_path(path)).map(String::from);
        let before = std::mem::replace(&mut self.registered, secret);
        let replaced = before.filter(|before| Some(before) != self.registered.as_ref());
        self.replaced.extend(replaced.map(|path| (path, now + OVERLAP)));
    }

    /// The usual case, which needs neither keys nor the clock.
    pub fn is_registered(&self, path: &str) -> bool {
        self.registered.as_ref().is_some_and(|registered| is_same_secret(registered, path))
    }

    /// Also admits a path that was registered a moment ago, and a token that is newer than those we know of.
    pub fn admits(&self, path: &str, keys: &KeyRing, now: Instant) -> bool {
        let overlapping = self.replaced.iter().filter(|(_, until)| now < *until).map(|(path, _)| path);
        let token = token_in(path, keys);
        let mut known = self.registered.iter().chain(overlapping);
        known.any(|known| is_same_secret(known, path) || token > token_in(known, keys))
    }
}
