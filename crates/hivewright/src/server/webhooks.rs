//! Telling other systems of promotions, rollbacks and questions, signed as Standard Webhooks specifies.

use std::time::Duration;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::BASE64_STANDARD;
use base64::{Engine, alphabet};
use hivewright_colony::Error;
use hivewright_core::{Digest, Invalid, invalid};
use hivewright_store::{AuditEntry, Delivery, Store};
use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::RETRY_AFTER;
use reqwest::{StatusCode, Url};
use serde_json::json;
use sha2::Sha256;

use super::settings::Webhook;
use crate::config::variable;

const USUAL_EVENTS: [&str; 6] = [
    "candidate.promoted",
    "candidate.rolled_back",
    "skill.rollback",
    "approval.requested",
    "incident.",
    "action.",
];
/// The least that Standard Webhooks recommends.
const TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_PAUSE_SECONDS: u32 = 3600;
/// Pauses double from a second up to an hour, so a notice is given up after about a day.
const MOST_ATTEMPTS: u32 = 36;
const ENTRIES_READ: u32 = 1000;
/// As forgiving as Standard Webhooks' libraries are.
const LOOSE_BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub(super) struct Hook {
    /// Its name in the store and in logs, since the address may be a credential.
    id: String,
    url: Url,
    signers: Vec<Hmac<Sha256>>,
    events: Vec<String>,
    http: reqwest::Client,
}

/// Why a notice was not taken.
#[derive(Default)]
struct DeliveryFailure {
    cause: String,
    /// The seconds for which the receiver asked to be left alone.
    retry_after: u32,
    /// The receiver wants no more, as when a Slack channel is archived.
    is_gone: bool,
}

fn required(name: &str) -> Result<String, Invalid> {
    variable(name)?.ok_or_else(|| invalid!("a webhook needs the variable {name}, which is not set"))
}

/// The keys that a receiver may make of a secret. Standard Webhooks' libraries decode any secret as base64, Python's
/// skipping other characters, while a check written by hand takes plain text as it is.
fn keys(secret: &str) -> Vec<Vec<u8>> {
    let keys = match secret.strip_prefix("whsec_") {
        Some(encoded) => [LOOSE_BASE64.decode(encoded).ok(), None],
        None => {
            let encoded = secret.replace(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/', "");
            [Some(secret.into()), LOOSE_BASE64.decode(encoded).ok()]
        }
    };
    keys.into_iter().flatten().filter(|key| !key.is_empty()).collect()
}

fn signers(name: &str) -> Result<Vec<Hmac<Sha256>>, Invalid> {
    let signers = Vec::from_iter(keys(&required(name)?).iter().flat_map(|key| Hmac::new_from_slice(key)));
    if signers.is_empty() {
        return Err(invalid!("what follows whsec_ in {name} is not base64"));
    }
    Ok(signers)
}

pub(super) async fn connect(webhooks: &[Webhook], store: &Store) -> Result<Vec<Hook>, Error> {
    let mut hooks = Vec::new();
    for webhook in webhooks {
        let address = match (&webhook.url, &webhook.url_variable) {
            (Some(url), None) => url.clone(),
            (None, Some(name)) => required(name)?,
            _ => return Err(invalid!("a webhook takes either url or url_variable").into()),
        };
        let url = Url::parse(&address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let events = webhook.events.clone().unwrap_or_else(|| USUAL_EVENTS.map(str::to_owned).into());
        let http = reqwest::Client::builder()
            .user_agent(concat!("hivewright/", env!("CARGO_PKG_VERSION")))
            .timeout(TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .build();
        let hook = Hook {
            id: Digest::of_parts([address.as_str(), &events.join(" ")]).short().to_owned(),
            url: url.ok_or_else(|| invalid!("a webhook's address is not an http:// or https:// URL"))?,
            signers: webhook.secret_variable.as_deref().map(signers).transpose()?.unwrap_or_default(),
            events,
            http: http.map_err(|error| Error::Failed(format!("cannot set up webhooks: {error}")))?,
        };
        store.open_outbox(&hook.id).await?;
        hooks.push(hook);
    }
    Ok(hooks)
}

impl Hook {
    /// Sends the next notice, if one is due, and says whether it got any further.
    pub(super) async fn deliver(&self, store: &Store) -> Result<bool, Error> {
        let lease = SignedDuration::from_secs(3 * TIMEOUT.as_secs() as i64);
        let Some(Delivery { seq, attempts }) = store.claim_outbox(&self.id, lease).await? else {
            return Ok(false);
        };
        let entries = store.audit_after(seq, ENTRIES_READ).await?;
        let wanted =
            entries.iter().find(|entry| self.events.iter().any(|event| entry.action.starts_with(event)));
        let mut reached =
            Delivery { seq: wanted.or(entries.last()).map_or(seq, |entry| entry.seq), attempts: 0 };
        let mut pause = SignedDuration::ZERO;
        if let Some(entry) = wanted
            && let Err(DeliveryFailure { cause, retry_after, is_gone }) = self.send(entry).await
        {
            let host = self.url.host_str().unwrap_or_default();
            let gives_up = is_gone || attempts + 1 >= MOST_ATTEMPTS;
            tracing::warn!(
                "the webhook at {host} was not told of {}: {cause}{}",
                entry.action,
                if gives_up { "; giving up" } else { "" }
            );
            if !gives_up {
                reached = Delivery { seq: entry.seq - 1, attempts: attempts + 1 };
                let seconds = 2_u32.saturating_pow(attempts).max(retry_after);
                pause = SignedDuration::from_secs(seconds.min(LONGEST_PAUSE_SECONDS).into());
            }
        }
        store.release_outbox(&self.id, reached, pause).await?;
        Ok(pause.is_zero() && (wanted.is_some() || entries.len() == ENTRIES_READ as usize))
    }

    async fn send(&self, entry: &AuditEntry) -> Result<(), DeliveryFailure> {
        // Slack shows `text`, in which these three would make links and mentions.
        let text =
            format!("Hivewright: {} {} by {}. {}", entry.action, entry.subject, entry.actor, entry.reason);
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body =
            json!({ "type": entry.action, "timestamp": entry.at, "data": entry, "text": text }).to_string();
        let id = format!("msg_{}", entry.hash.short());
        let now = Timestamp::now().as_second();
        let mut post = self.http.post(self.url.clone()).header("content-type", "application/json");
        let sign = |signer: &Hmac<Sha256>| {
            let signature = signer.clone().chain_update(format!("{id}.{now}.{body}")).finalize().into_bytes();
            format!("v1,{}", BASE64_STANDARD.encode(signature))
        };
        if !self.signers.is_empty() {
            post = post.header("webhook-signature", Vec::from_iter(self.signers.iter().map(sign)).join(" "));
        }
        let sent = post.header("webhook-id", id).header("webhook-timestamp", now).body(body).send().await;
        let answer = sent.map_err(|error| {
            // The outer layers only say "error sending request", and name the address.
            let error = error.without_url();
            let causes =
                std::iter::successors(Some(&error as &dyn std::error::Error), |cause| (*cause).source());
            DeliveryFailure {
                cause: causes.last().map(ToString::to_string).unwrap_or_default(),
                ..DeliveryFailure::default()
            }
        })?;
        let status = answer.status();
        let wait = answer.headers().get(RETRY_AFTER);
        status.is_success().then_some(()).ok_or_else(|| DeliveryFailure {
            cause: format!("it answered {status}"),
            retry_after: wait.and_then(|wait| wait.to_str().ok()?.parse().ok()).unwrap_or(0),
            is_gone: status == StatusCode::GONE,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_secret_signs_both_as_it_is_and_as_the_standard_libraries_decode_it() {
        // What `base64.b64decode(secret + "==")` gives in Python.
        assert_eq!(keys("my-secret"), [b"my-secret".as_slice(), b"\x9b\x2b\x1e\x72\xb7\xad"]);
        assert_eq!(keys("c2VjcmV0"), [b"c2VjcmV0".as_slice(), b"secret"]);
        assert_eq!(keys("plums"), [b"plums"]);
        for secret in ["whsec_cGx1bQ==", "whsec_cGx1bQ"] {
            assert_eq!(keys(secret), [b"plum"]);
        }
        assert!(keys("whsec_!").is_empty());
    }
}
