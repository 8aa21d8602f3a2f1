//! The command line, and the folders and sizes that follow from it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Row {
    Task,
    Gateway,
    History,
    Waiting,
    Skills,
    Import,
    Replay,
    Student,
    Local,
}

#[derive(Parser)]
pub(crate) struct Options {
    /// By default, every row
    pub(crate) rows: Vec<Row>,
    /// The hivewright to measure; by default, the one beside this program
    #[arg(long)]
    pub(crate) binary: Option<PathBuf>,
    /// Runs the task, gateway and import rows on this PostgreSQL database, and leaves their records in it
    #[arg(long)]
    pub(crate) database_url: Option<String>,
    /// Leaves out the peers
    #[arg(long)]
    pub(crate) alone: bool,
    /// Leaves LiteLLM out of the gateway row, and keeps nginx
    #[arg(long)]
    pub(crate) no_litellm: bool,
    /// Small sizes, which show only that the benchmark works
    #[arg(long)]
    pub(crate) quick: bool,
    /// Hivewright's tasks in the task row, and in each round of the history row
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) tasks: Option<u32>,
    /// The length of each of the gateway's measurements
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) seconds: Option<u32>,
    /// The tasks in the history row's large store, which takes about 6 KB for each
    #[arg(long, value_parser = clap::value_parser!(u32).range(1000..))]
    pub(crate) history: Option<u32>,
    /// llama.cpp's server, for the local row
    #[arg(long, requires = "gguf")]
    pub(crate) llama_server: Option<PathBuf>,
    /// SmolLM2-360M-Instruct in Q8_0, for llama.cpp
    #[arg(long, requires = "llama_server")]
    pub(crate) gguf: Option<PathBuf>,
    /// For each side of the local row; by default, one for each CPU
    #[arg(long)]
    pub(crate) threads: Option<std::num::NonZeroUsize>,
    /// Holds the peers, and the stores while they are in use; by default, `overhead` in the target folder
    #[arg(long)]
    pub(crate) cache: Option<PathBuf>,
}

impl Options {
    pub(crate) fn size(&self, full: u32, quick: u32) -> u32 {
        if self.quick { quick } else { full }
    }

    pub(crate) fn binary(&self) -> Result<PathBuf> {
        let beside = std::env::current_exe()?.with_file_name("hivewright");
        let binary = self.binary.as_ref().unwrap_or(&beside);
        binary.canonicalize().with_context(|| format!("cannot find {}; pass --binary", binary.display()))
    }

    pub(crate) fn cache(&self) -> Result<PathBuf> {
        let program = std::env::current_exe()?;
        let target = program.ancestors().nth(2).unwrap_or(Path::new("."));
        let cache = self.cache.clone().unwrap_or_else(|| target.join("overhead"));
        std::fs::create_dir_all(&cache)?;
        Ok(cache.canonicalize()?)
    }

    /// Not in the system's temporary folder, which may be in memory, where a sync costs nothing.
    pub(crate) fn scratch(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::Builder::new().prefix("run-").tempdir_in(self.cache()?)?)
    }
}
