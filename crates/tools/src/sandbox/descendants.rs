//! Finding and measuring all that a command started. The helper adopts orphans, so none leaves its tree.

use std::collections::HashMap;
use std::fs;

const MAX_PROCESSES: usize = 512;

struct Process {
    id: i32,
    parent: i32,
    group: i32,
}

/// The limit that the processes are over together, if any.
pub(super) fn excess(memory_bytes: u64) -> Option<String> {
    let processes = descendants();
    if processes.len() > MAX_PROCESSES {
        return Some(format!("over {MAX_PROCESSES} processes"));
    }
    let is_over = |size: fn(i32) -> Option<u64>| {
        processes.iter().filter_map(|process| size(process.id)).sum::<u64>() > memory_bytes
    };
    // The resident size is cheap to read but counts shared pages many times, so it only raises the question.
    (is_over(resident) && is_over(|id| bytes_in(id, "smaps_rollup", "Pss:").or_else(|| resident(id))))
        .then(|| format!("over {} MiB of memory", memory_bytes >> 20))
}

/// Arguments for `kill`. Groups are among them because they catch a process born since the search.
pub(super) fn kill_targets() -> Vec<i32> {
    // The helper leads its own session, so no outside process can be in one of these groups.
    let own_group = std::process::id().cast_signed();
    let processes = descendants();
    let groups =
        processes.iter().map(|process| process.group).filter(|group| *group > 1 && *group != own_group);
    groups.map(|group| -group).chain(processes.iter().map(|process| process.id)).collect()
}

fn descendants() -> Vec<Process> {
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(process) = entry.file_name().to_str().and_then(|name| process(name.parse().ok()?)) {
            children.entry(process.parent).or_default().push(process);
        }
    }
    let mut found = Vec::new();
    let mut parents = vec![std::process::id().cast_signed()];
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            parents.push(child.id);
            found.push(child);
        }
    }
    found
}

fn process(id: i32) -> Option<Process> {
    let stat = read(id, "stat")?;
    // The process chooses its name, which may hold spaces and brackets, so fields count from the last one.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
    Some(Process { id, parent: fields.next()?.parse().ok()?, group: fields.next()?.parse().ok()? })
}

fn resident(id: i32) -> Option<u64> {
    bytes_in(id, "status", "VmRSS:")
}

fn bytes_in(id: i32, file: &str, label: &str) -> Option<u64> {
    let text = read(id, file)?;
    let kib = text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? << 10)
}

fn read(id: i32, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{id}/{file}")).ok()?).into_owned())
}
