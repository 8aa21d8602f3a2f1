//! What Hivewright costs beside its peers, against one model server on loopback. See docs/performance.md.

mod hive;
mod http;
mod load;
mod model;
mod options;
mod peers;
mod process;
mod rows;
mod words;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::options::{Options, Row};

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
            Row::Skills => rows::skills::measure(&options).await,
            Row::Import => rows::import::measure(&options).await,
            Row::Replay => rows::replay::measure(&options),
            Row::Student => rows::student::measure(&options).await,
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
