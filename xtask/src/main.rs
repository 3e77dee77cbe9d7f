//! The project's chores. Run `cargo xtask` for the list.

mod npm;
mod python;
mod stages;
mod tools;
mod wheel;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use xshell::Shell;

const USAGE: &str = "usage: cargo xtask TASK
  npm [--lint]      pack the npm package into target/dist, or lint it
  wheel             build the Python wheel into target/dist
  pytest            lint the Python code, and test the packages in target/dist
  stages [--check]  rebuild the components in guest/dist, or fail if they would differ";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let sh = Shell::new()?;
    sh.change_dir(root());
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["npm"] => npm::pack(&sh).map(drop),
        ["npm", "--lint"] => npm::lint(&sh),
        ["stages"] => stages::write(&sh),
        ["stages", "--check"] => stages::check(&sh),
        ["wheel"] => wheel::build(&sh).map(drop),
        ["pytest"] => python::lint(&sh).and_then(|()| python::pytest(&sh)),
        _ => bail!("{USAGE}"),
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the repository")
}

/// Where builds go. `CARGO_TARGET_DIR` moves it, so that several checkouts can share one.
fn target() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| root().join("target"), |dir| root().join(dir))
}
