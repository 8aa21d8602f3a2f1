//! The MCP servers that `connect` has added. They are kept in the state folder, and not in the store.

mod catalogue;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use hivewright_core::{Invalid, invalid};
use hivewright_tools::McpServer;

pub(crate) use self::catalogue::catalogue;
use crate::files;

const FILE_NAME: &str = "connections.toml";

pub(crate) type Servers = BTreeMap<String, McpServer>;

pub(crate) fn read(home: &Path) -> Result<Servers, Invalid> {
    let path = home.join(FILE_NAME);
    if !path.exists() {
        return Ok(Servers::new());
    }
    hivewright_core::parse_toml(&path.display().to_string(), &files::read_text(&path)?)
}

/// The file is replaced whole or not at all, and only its owner can read it.
pub(crate) fn update(home: &Path, change: impl FnOnce(&mut Servers)) -> Result<(), Invalid> {
    let mut servers = read(home)?;
    change(&mut servers);
    files::create_private_folder(home)?;
    let path = home.join(FILE_NAME);
    let write = || -> Result<(), Box<dyn std::error::Error>> {
        let mut file = tempfile::NamedTempFile::new_in(home)?;
        file.write_all(toml::to_string(&servers)?.as_bytes())?;
        Ok(file.persist(&path).map(drop)?)
    };
    write().map_err(|error| invalid!("cannot write {}: {error}", path.display()))
}
