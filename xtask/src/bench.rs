//! Speed and memory in every host, each as a ratio to a baseline measured in the same run.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{dist, npm};

/// Histories of about 0.1, 1, 4, 16 and 64 MB.
const MESSAGE_COUNTS: [&str; 5] = ["36", "360", "1500", "5800", "23000"];

/// Returns a Python that has the wheel, and the place for the history.
fn prepare(sh: &Shell) -> Result<(PathBuf, PathBuf)> {
    let wheel = dist::build(sh)?;
    let work = crate::target().join("bench");
    sh.remove_path(&work)?;
    cmd!(sh, "python3 -m venv {work}/python").quiet().run()?;
    cmd!(sh, "{work}/python/bin/pip install --quiet --disable-pip-version-check {wheel}").quiet().run()?;
    println!("figure\tratio\ttarget");
    Ok((work.join("python/bin/python"), work.join("history.json")))
}

pub fn all(sh: &Shell) -> Result<()> {
    let (python, history) = prepare(sh)?;
    cmd!(sh, "cargo bench --quiet --locked --bench speed -- {history}").quiet().run()?;
    cmd!(sh, "{python} hosts/python/bench.py {history}").quiet().run()?;
    npm::bench(sh, &history, None)?;
    Ok(cmd!(sh, "cargo bench --quiet --locked --bench proxy --bench memory").quiet().run()?)
}

pub fn sizes(sh: &Shell) -> Result<()> {
    let (python, history) = prepare(sh)?;
    for count in MESSAGE_COUNTS {
        println!("{count} messages");
        cmd!(sh, "cargo bench --quiet --locked --bench speed -- {history} {count}").quiet().run()?;
        cmd!(sh, "{python} hosts/python/bench.py {history} --warm").quiet().run()?;
        npm::bench(sh, &history, Some("--warm"))?;
    }
    Ok(())
}
