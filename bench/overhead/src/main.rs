//! What Hivewright costs beside its peers, against one model server on loopback. See docs/performance.md.

mod hive;
mod http;
mod load;
mod model;
mod peers;
mod process;
mod rows;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Row {
    Task,
    Gateway,
    History,
    Waiting,
    Replay,
    Local,
}

#[derive(Parser)]
struct Options {
    /// By default, every row
    rows: Vec<Row>,
    /// The hivewright to measure; by default, the one beside this program
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Runs the task and gateway rows on this PostgreSQL database, and leaves their records in it
    #[arg(long)]
    database_url: Option<String>,
    /// Leaves out the peers
    #[arg(long)]
    alone: bool,
    /// Small sizes, which show only that the benchmark works
    #[arg(long)]
    quick: bool,
    /// Hivewright's tasks in the task row, and in each round of the history row
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    tasks: Option<u32>,
    /// The length of each of the gateway's measurements
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: Option<u32>,
    /// The tasks in the history row's large store, which takes about 6 KB for each
    #[arg(long, value_parser = clap::value_parser!(u32).range(1000..))]
    history: Option<u32>,
    /// llama.cpp's server, for the local row
    #[arg(long, requires = "gguf")]
    llama_server: Option<PathBuf>,
    /// SmolLM2-360M-Instruct in Q8_0, for llama.cpp
    #[arg(long, requires = "llama_server")]
    gguf: Option<PathBuf>,
    /// For each side of the local row; by default, one for each CPU
    #[arg(long)]
    threads: Option<std::num::NonZeroUsize>,
    /// Holds the peers, and the stores while they are in use; by default, `overhead` in the target folder
    #[arg(long)]
    cache: Option<PathBuf>,
}

impl Options {
    fn size(&self, full: u32, quick: u32) -> u32 {
        if self.quick { quick } else { full }
    }

    fn binary(&self) -> Result<PathBuf> {
        let beside = std::env::current_exe()?.with_file_name("hivewright");
        let binary = self.binary.as_ref().unwrap_or(&beside);
        binary.canonicalize().with_context(|| format!("cannot find {}; pass --binary", binary.display()))
    }

    fn cache(&self) -> Result<PathBuf> {
        let program = std::env::current_exe()?;
        let target = program.ancestors().nth(2).unwrap_or(Path::new("."));
        let cache = self.cache.clone().unwrap_or_else(|| target.join("overhead"));
        std::fs::create_dir_all(&cache)?;
        Ok(cache.canonicalize()?)
    }

    /// Not in the system's temporary folder, which may be in memory, where a sync costs nothing.
    fn scratch(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::Builder::new().prefix("run-").tempdir_in(self.cache()?)?)
    }
}

fn hardware() -> Result<String> {
    Ok(format!(
        "{} CPUs ({}), {:.0} GiB, Linux {}; load average {} at the start",
        process::cpus(),
        process::field("/proc/cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.into()),
        process::kib("/proc/meminfo", "MemTotal")? / 1024.0 / 1024.0,
        std::fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
        std::fs::read_to_string("/proc/loadavg")?.split(' ').next().unwrap_or_default(),
    ))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    ensure!(cfg!(target_os = "linux"), "this benchmark reads /proc, so it needs Linux");
    let hardware = hardware()?;
    let mut ratios = Vec::new();
    let mut failed = 0;
    for &row in
        Row::value_variants().iter().filter(|row| options.rows.is_empty() || options.rows.contains(row))
    {
        println!("\n## {}", row.to_possible_value().unwrap_or_else(|| "".into()).get_name());
        let measured = match row {
            Row::Task => rows::task::measure(&options).await,
            Row::Gateway => rows::gateway::measure(&options).await,
            Row::History => rows::history::measure(&options).await,
            Row::Waiting => rows::waiting::measure(&options).await,
            Row::Replay => rows::replay::measure(&options),
            Row::Local => rows::local::measure(&options).await,
        };
        match measured {
            Ok(measured) => ratios.extend(measured),
            Err(error) => {
                println!("This row failed: {error:#}");
                failed += 1;
            }
        }
    }
    println!("\n{hardware}");
    if !ratios.is_empty() {
        println!("\n| Work | Hivewright | Against | Result | Target | Met |\n|---|---|---|---|---|---|");
        ratios.iter().for_each(|ratio| println!("{ratio}"));
    }
    ensure!(failed == 0, "{failed} of the rows failed");
    Ok(())
}
