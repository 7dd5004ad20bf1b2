//! How a call to the API server fails, in words that are safe to log.

use std::io::ErrorKind;

use kube::{client::AuthError, config::ExecConfig};
use serde::Deserialize;

use crate::decode;

const MAX_DENIAL_CHARS: usize = 400;
const THROUGH_PROXY: &str = "run `kubectl proxy`, and give --kubeconfig=/dev/null --server=127.0.0.1:8001";

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("{0}")]
    Credentials(String),
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("the API server is not ready; `kubectl get --raw '/readyz?verbose'` says why")]
    NotReady,
    #[error("cannot read the API server's answer: {0}")]
    Undecodable(String),
    #[error("the resourceVersion has gone back from {seen} to {now}, as after a restore of etcd")]
    Restored { seen: u64, now: u64 },
}

impl Error {
    pub fn is(&self, status: u16) -> bool {
        self.status() == Some(status)
    }

    pub fn status(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    /// kube's messages for a credential plugin quote its output, which may be a credential.
    pub(super) fn from_kube(error: &kube::Error, plugin: Option<&ExecConfig>) -> Self {
        let cause = match error {
            kube::Error::Auth(cause) => Some(cause),
            kube::Error::Service(cause) => cause.downcast_ref(),
            _ => None,
        };
        let Some(cause) = cause else { return Self::unreachable(error) };
        let program = plugin.and_then(|plugin| plugin.command.as_deref()).unwrap_or("of the kubeconfig");
        let hint = plugin.and_then(|plugin| plugin.install_hint.as_deref()).unwrap_or_default();
        Self::Credentials(match cause {
            AuthError::AuthExecStart(error) if error.kind() == ErrorKind::NotFound => {
                let hint = Vec::from_iter(hint.split_whitespace()).join(" ");
                format!("the credential plugin {program} is not installed. {hint}")
            }
            AuthError::AuthExecRun { cmd, out } => {
                let said = String::from_utf8_lossy(&out.stderr);
                format!("the credential plugin {cmd} failed, with {}. {}", out.status, said.trim())
            }
            AuthError::AuthExecParse(_) => format!("the credential plugin {program} printed no ExecCredential"),
            other => other.to_string(),
        })
    }

    /// Keeps only the root cause: the layers above it say no more than that a request failed.
    pub(super) fn unreachable(error: &(dyn std::error::Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::Unreachable(if cause.contains("UnsupportedCertVersion") {
            format!("a certificate is X.509 version 1, which we cannot use; {THROUGH_PROXY}")
        } else if cause.contains("CaUsedAsEndEntity") {
            format!("its certificate is a CA's own, which we cannot accept; {THROUGH_PROXY}")
        } else if cause.contains("UnknownIssuer") || cause.contains("BadSignature") {
            "invalid peer certificate: no CA that we were given issued it".into()
        } else {
            cause
        })
    }

    /// The message of a rejected write can quote the object, and so Secret data. So only the first
    /// line is kept, and only for the codes that are about access, existence or load, and for a denial
    /// in the words of a policy or a webhook that an administrator installed.
    pub(super) fn from_status(code: u16, body: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            code: Option<u16>,
            reason: String,
            message: String,
        }
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let code = status.code.unwrap_or(code);
        let first_line = status.message.lines().next().unwrap_or_default();
        let message = match code {
            401 => "the API server does not accept these credentials".into(),
            403 | 404 | 409 | 410 | 429 | 503 | 504 if !first_line.is_empty() && !is_denial(first_line) => {
                first_line.into()
            }
            _ if is_denial(first_line) => first_line.chars().take(MAX_DENIAL_CHARS).collect(),
            _ => format!("the API server answered {code} {}", status.reason).trim_end().into(),
        };
        Self::Refused { code, message }
    }
}

fn is_denial(message: &str) -> bool {
    let after_name = message.split_once(" is forbidden: ").map_or("", |(_, rest)| rest);
    message.starts_with("admission webhook \"") || after_name.starts_with("ValidatingAdmissionPolicy '")
}

impl From<decode::Error> for Error {
    fn from(error: decode::Error) -> Self {
        Self::Undecodable(error.to_string())
    }
}

/// `Ok(None)` for a 404.
pub fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    result.map(Some).or_else(|error| if error.is(404) { Ok(None) } else { Err(error) })
}

/// `Ok(None)` for a 409: another writer was first.
pub fn unless_conflict<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    result.map(Some).or_else(|error| if error.is(409) { Ok(None) } else { Err(error) })
}

#[cfg(test)]
impl Error {
    pub fn with_code(code: u16) -> Self {
        Self::from_status(code, b"")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn from_status(code: u16, status: Value) -> Error {
        Error::from_status(code, status.to_string().as_bytes())
    }

    #[test]
    fn a_rejected_write_does_not_quote_the_object() {
        let error = from_status(422, json!({"reason": "Invalid", "message": "Invalid value: hunter2"}));
        assert_eq!(error.to_string(), "the API server answered 422 Invalid");
    }

    #[test]
    fn a_webhooks_denial_is_quoted() {
        let message = r#"admission webhook "guard" denied the request: frozen"#;
        assert_eq!(from_status(400, json!({"message": message})).to_string(), message);
    }

    #[test]
    fn a_forbidden_call_keeps_the_first_line_of_its_message() {
        let error = from_status(403, json!({"message": "secrets is forbidden\nthe rules in full"}));
        assert_eq!(error.to_string(), "secrets is forbidden");
    }

    #[test]
    fn the_code_in_a_status_wins_as_it_must_for_a_watch_event() {
        assert!(from_status(500, json!({"code": 410})).is(410));
    }

    #[test]
    fn a_body_that_is_no_status_leaves_only_the_code() {
        assert_eq!(Error::from_status(502, b"<html>").to_string(), "the API server answered 502");
    }

    #[test]
    fn only_a_404_means_absent() {
        assert_eq!(found::<()>(Err(Error::with_code(404))), Ok(None));
        assert!(found::<()>(Err(Error::with_code(403))).is_err());
    }

    #[test]
    fn only_a_409_means_that_another_writer_was_first() {
        assert_eq!(unless_conflict::<()>(Err(Error::with_code(409))), Ok(None));
        assert!(unless_conflict::<()>(Err(Error::Timeout)).is_err());
    }
}
