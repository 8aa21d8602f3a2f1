//! Making bearer tokens.

use hivewright_colony::Error;
use hivewright_core::text::clip;
use hivewright_core::{Digest, invalid};
use hivewright_store::{Actor, Role, Store, Token};
use serde::Serialize;

/// The name of the token in `HIVEWRIGHT_TOKEN`, which no stored one may have.
pub(crate) const FROM_ENVIRONMENT: &str = "env";

#[derive(Serialize, utoipa::ToSchema)]
pub(crate) struct NewToken {
    #[serde(flatten)]
    pub(crate) details: Token,
    /// Shown this once.
    pub(crate) token: String,
}

/// 256 random bits. They cannot be guessed, so a plain hash protects them well enough.
pub(crate) fn secret() -> Result<String, Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::Failed(format!("the system gave no random bytes: {error}")))?;
    Ok(hex::encode(bytes))
}

pub(crate) async fn create(store: &Store, name: &str, role: Role, actor: &Actor) -> Result<NewToken, Error> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte));
    if !is_plain || name.len() > 64 || !name.starts_with(char::is_alphanumeric) || name == FROM_ENVIRONMENT {
        let name = clip(name, 80);
        return Err(invalid!("{name:?} cannot name a token; use up to 64 letters, digits and -_.@, other than {FROM_ENVIRONMENT:?}").into());
    }
    let token = format!("hw_{}", secret()?);
    Ok(NewToken { details: store.add_token(name, role, &Digest::of(&token), actor).await?, token })
}
