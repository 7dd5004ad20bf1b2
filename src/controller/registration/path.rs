//! The path in the registration. Every replica follows it, and the leader keeps a fresh secret in it.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::sync::watch;

use crate::{
    caller::{Token, secret_path, token_in},
    cluster::{Mirror, unless_conflict},
    controller::{Context, changed},
    installation::registration::{Registration, WEBHOOK, url},
    record::KeyRing,
};

/// Never returns.
pub async fn follow(cx: &Context, mut configuration: watch::Receiver<Mirror>) {
    loop {
        let stored = Registration::from_mirror(&configuration.borrow_and_update());
        cx.shared.gate.send_modify(|gate| gate.follow(stored.as_ref().map(Registration::path), Instant::now()));
        changed(&mut configuration).await;
    }
}

/// `None` while the path has a fresh token of the active key.
fn due_token(path: &str, keys: &KeyRing, now: i64, lifetime: Duration) -> Option<Token> {
    let token = token_in(path, keys);
    let is_fresh =
        |token: Token| token.key == keys.active_id() && now.saturating_sub(token.issued) < lifetime.as_secs() as i64;
    (!token.is_some_and(is_fresh)).then(|| Token::after(token, keys, now))
}

/// Returns whether it wrote, or lost the race to. The mirror is then out of date.
pub async fn reconcile(cx: &Context, stored: &Registration) -> Result<bool, String> {
    let (base, path) = stored.address();
    let keys = cx.shared.world().keys.clone();
    let Some(token) = due_token(path, &keys, Timestamp::now().as_second(), cx.options.path_lifetime) else {
        return Ok(false);
    };
    let address = format!("{base}{}", secret_path(token, &keys).ok_or("the active key is missing")?);
    let config = match stored.service_namespace() {
        Some(_) => json!({"service": {"path": address}}),
        None => json!({"url": address}),
    };
    // This is no apply, or our apply of the other fields would take the path out again.
    let metadata = json!({"resourceVersion": stored.metadata.resource_version});
    let patch = json!({"metadata": metadata, "webhooks": [{"name": WEBHOOK, "clientConfig": config}]});
    let written = unless_conflict(cx.api.patch_strategically(&url(), &patch).await);
    if written.map_err(|error| error.to_string())?.is_some() {
        tracing::info!("registered a new secret path");
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::caller::{NO_PATH, OPEN_PATH};

    const HOUR: Duration = Duration::from_secs(3600);

    fn due(path: &str, now: i64) -> Option<Token> {
        due_token(path, &KeyRing::public(), now, HOUR)
    }

    fn secret(issued: i64) -> String {
        secret_path(Token { key: 0, issued }, &KeyRing::public()).unwrap()
    }

    #[test]
    fn a_secret_is_replaced_at_the_end_of_its_life() {
        assert_eq!(due(&secret(0), 3599), None);
        assert_eq!(due(&secret(0), 3600), Some(Token { key: 0, issued: 3600 }));
    }

    #[test]
    fn a_secret_is_replaced_with_the_sealing_key() {
        let mut keys = KeyRing::public();
        let key = keys.stage(5).unwrap();
        keys.activate(key).unwrap();
        assert_eq!(due_token(&secret(0), &keys, 1, HOUR), Some(Token { key, issued: 1 }));
    }

    #[test]
    fn a_path_without_a_secret_gets_one() {
        assert!([NO_PATH, OPEN_PATH].iter().all(|path| due(path, 0).is_some()));
    }
}
