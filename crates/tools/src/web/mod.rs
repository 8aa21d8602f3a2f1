//! Reading the web: pages on the hosts that the user allows, and a search engine.

mod fetch;
mod hosts;
pub(crate) mod http;
mod page;
mod search;

pub use fetch::fetch_tool;
pub use search::search_tool;
