//! Checking that a webhook comes from someone who knows its secret.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use hivewright_core::{Invalid, invalid};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// How far the time in a signed GitLab delivery may be from this machine's.
const TOLERANCE_SECONDS: u64 = 300;

/// Checks a delivery in the way that its format's sender proves itself. `header` is asked for lower-case names.
pub fn verify(
    format: &str,
    secret: &str,
    header: &dyn Fn(&str) -> Option<String>,
    body: &[u8],
) -> Result<(), Invalid> {
    if secret.trim().is_empty() {
        return Err(invalid!("the secret for {format} webhooks is empty; set one"));
    }
    let needed = |name: &str| {
        header(name)
            .ok_or_else(|| invalid!("the {name} header is missing; give the sender the webhook's secret"))
    };
    let genuine = match (format, secret.strip_prefix("whsec_")) {
        ("github", _) => {
            let expected = format!("sha256={}", hex::encode(sign(secret.as_bytes(), &[body])));
            same(needed("x-hub-signature-256")?.to_ascii_lowercase(), expected)
        }
        ("gitlab", Some(key)) => {
            let key = from_base64(key).filter(|key| !key.is_empty());
            let key =
                key.ok_or_else(|| invalid!("the signing token is not Base64; copy it from GitLab again"))?;
            let signatures = needed("webhook-signature")?;
            let id = needed("webhook-id")?;
            let time = needed("webhook-timestamp")?;
            check_recent(&time)?;
            let expected = sign(&key, &[format!("{id}.{time}.").as_bytes(), body]);
            let mut given = signatures.split(' ').filter_map(|entry| from_base64(entry.strip_prefix("v1,")?));
            given.any(|signature| same(signature, &expected))
        }
        ("gitlab", None) => same(needed("x-gitlab-token")?, secret),
        _ => match needed("authorization")?.split_once(' ') {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => same(token.trim(), secret),
            _ => {
                return Err(invalid!("the authorization header must be \"Bearer\" and the webhook's secret"));
            }
        },
    };
    genuine
        .then_some(())
        .ok_or_else(|| invalid!("the delivery does not match the secret for {format} webhooks"))
}

fn check_recent(time: &str) -> Result<(), Invalid> {
    match time.parse::<i64>() {
        Ok(second) if second.abs_diff(Timestamp::now().as_second()) <= TOLERANCE_SECONDS => Ok(()),
        _ => Err(invalid!(
            "webhook-timestamp is not within {TOLERANCE_SECONDS} seconds of now; check both clocks"
        )),
    }
}

fn sign(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().to_vec()
}

/// Compares digests, so that the time taken shows neither the contents nor the length.
fn same(given: impl AsRef<[u8]>, expected: impl AsRef<[u8]>) -> bool {
    Sha256::digest(given).as_slice().ct_eq(Sha256::digest(expected).as_slice()).into()
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok()
}
