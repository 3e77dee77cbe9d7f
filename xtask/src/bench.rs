//! Speed and memory in every host, each as a ratio to a baseline measured in the same run.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{dist, npm};

pub fn all(sh: &Shell) -> Result<()> {
    let wheel = dist::build(sh)?;
    let work = crate::target().join("bench");
    sh.remove_path(&work)?;
    let history = sh.create_dir(&work)?.join("history.json");
    cmd!(sh, "python3 -m venv {work}/python").quiet().run()?;
    cmd!(sh, "{work}/python/bin/pip install --quiet --disable-pip-version-check {wheel}").quiet().run()?;

    println!("figure\tratio\ttarget");
    cmd!(sh, "cargo bench --quiet --locked --bench speed -- {history}").quiet().run()?;
    cmd!(sh, "cargo bench --quiet --locked --bench proxy").quiet().run()?;
    cmd!(sh, "cargo bench --quiet --locked --bench memory").quiet().run()?;
    cmd!(sh, "{work}/python/bin/python hosts/python/bench.py {history}").quiet().run()?;
    npm::bench(sh, &history)
}
