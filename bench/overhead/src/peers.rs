//! Installing and starting the peers. What they are given is in `peers/`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::model::Model;
use crate::options::Options;
use crate::process::{Server, cpus, free_address, isolated, output};

const LANGGRAPH: &str = include_str!("../peers/langgraph.txt");
const LITELLM: &str = include_str!("../peers/litellm.txt");

/// The `bin` of a virtual environment with exactly these packages.
fn environment(options: &Options, name: &str, pinned: &str) -> Result<PathBuf> {
    let folder = options.cache()?.join(name);
    let wanted = folder.join("wanted.txt");
    let installed = folder.join("installed.txt");
    if std::fs::read_to_string(&installed).ok().as_deref() != Some(pinned) {
        println!("Installing {name} in {}", folder.display());
        output(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder))?;
        std::fs::write(&wanted, pinned)?;
        let install = ["install", "--quiet", "--no-deps", "--no-compile", "--requirement"];
        output(Command::new(folder.join("bin/pip")).args(install).arg(&wanted))?;
        std::fs::rename(wanted, installed)?;
    }
    let version = pinned.lines().find(|line| line.starts_with(&format!("{name}==")));
    println!("{}", version.unwrap_or(name));
    Ok(folder.join("bin"))
}

/// A Python that has LangGraph.
pub(crate) fn langgraph(options: &Options) -> Result<PathBuf> {
    Ok(environment(options, "langgraph", LANGGRAPH)?.join("python"))
}

pub(crate) fn litellm(options: &Options, folder: &Path, model: &Model, key: &str) -> Result<Server> {
    let mut command = isolated(environment(options, "litellm", LITELLM)?.join("litellm"), folder);
    std::fs::write(folder.join("litellm.yaml"), include_str!("../peers/litellm.yaml"))?;
    let address = free_address()?;
    command.args(["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", &address.port().to_string()]);
    command.args(["--num_workers", &cpus().to_string(), "--keepalive_timeout", "600"]);
    command.args(["--timeout_worker_healthcheck", "600"]);
    command.envs([("LITELLM_MODE", "PRODUCTION"), ("LITELLM_LOG", "ERROR"), ("LITELLM_MASTER_KEY", key)]);
    // It would otherwise download each of these.
    for list in
        ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"]
    {
        command.env(format!("LITELLM_LOCAL_{list}"), "True");
    }
    Server::start("LiteLLM", command.env("MODEL_URL", model.url()), address)
}

/// The system's nginx, or else Debian's or Ubuntu's package unpacked in the cache, which starts no service.
fn nginx_program(options: &Options) -> Result<PathBuf> {
    let folder = options.cache()?.join("nginx");
    let unpacked = folder.join("usr/sbin/nginx");
    let known = [Path::new("nginx"), Path::new("/usr/sbin/nginx"), &unpacked];
    if let Some(found) = known.into_iter().find(|program| output(Command::new(program).arg("-v")).is_ok()) {
        return Ok(found.to_owned());
    }
    std::fs::create_dir_all(&folder)?;
    let unpack = "apt-get download nginx && dpkg-deb --extract nginx_*.deb . && usr/sbin/nginx -v";
    output(Command::new("sh").args(["-c", unpack]).current_dir(&folder))
        .context("cannot fetch nginx with apt; install it, then run this again")?;
    Ok(unpacked)
}

pub(crate) fn nginx(options: &Options, folder: &Path, model: &Model) -> Result<Server> {
    let program = nginx_program(options)?;
    let address = free_address()?;
    print!("{}", String::from_utf8_lossy(&Command::new(&program).arg("-v").output()?.stderr));
    let settings = include_str!("../peers/nginx.conf")
        .replace("MODEL", &model.address.to_string())
        .replace("LISTEN", &address.to_string());
    std::fs::write(folder.join("nginx.conf"), settings)?;
    let mut command = isolated(program, folder);
    Server::start("nginx", command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder), address)
}
