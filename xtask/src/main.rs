//! The project's chores. Run `cargo xtask` for the list.

mod bench;
mod dist;
mod examples;
mod lint;
mod misbehaving;
mod npm;
mod prices;
mod python;
mod queue;
mod reuse;
mod stages;
mod test;
mod tools;
mod wheel;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, bail};
use xshell::Shell;

const USAGE: &str = "usage: cargo xtask TASK
  test              lint, build and test everything, installing the tools that are missing
  test JOB...       run only these of its jobs, with what is built already
  lint              only lint
  dist              build the command, the wheel, the npm package and the stages into target/dist
  npm | wheel       build only that package
  pytest            test the packages that are in target/dist
  bench [--sizes]   measure speed and memory in every host, or a warm turn from 0.1 to 64 MB
  examples          build the example stages and the misbehaving ones
  tutorial          build and test the code of docs/writing-a-stage.md
  prices            make the table of dollar prices again, from the newest genai-prices
  stages [--check]  rebuild the components in guest/dist, or fail if they would differ";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let sh = Shell::new()?;
    sh.change_dir(root());
    forget_own_package();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["examples"] => {
            dist::command(&sh).and_then(|()| misbehaving::build(&sh)).and_then(|()| examples::build(&sh))
        }
        ["tutorial"] => dist::command(&sh).and_then(|()| examples::tutorial(&sh)),
        ["npm"] => npm::pack(&sh).map(drop),
        ["test", ref jobs @ ..] => test::all(&sh, jobs),
        ["job", name] => test::job(&sh, name),
        ["lint"] => lint::all(&sh),
        ["dist"] => dist::build(&sh).map(drop),
        ["bench"] => bench::all(&sh),
        ["bench", "--sizes"] => bench::sizes(&sh),
        ["prices"] => prices::write(&sh),
        ["stages"] => stages::write(&sh),
        ["stages", "--check"] => stages::check(&sh),
        ["wheel"] => wheel::build(&sh, &[]).map(drop),
        ["pytest"] => python::pytest(&sh, "tests"),
        _ => bail!("{USAGE}"),
    }
}

/// `cargo run` describes the xtask in the environment. Build scripts that saw that would run again.
fn forget_own_package() {
    let describes = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(describes)) {
        // SAFETY: no other thread has started.
        unsafe { std::env::remove_var(name) };
    }
}

/// Asked at run time, since a shared target directory may hold an xtask that another checkout built.
fn root() -> &'static Path {
    static XTASK: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::var_os("CARGO_MANIFEST_DIR").expect("run it as `cargo xtask`").into());
    XTASK.parent().expect("xtask lies in the repository")
}

/// Where builds go. `CARGO_TARGET_DIR` moves it, so that several checkouts can share one.
fn target() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| root().join("target"), |dir| root().join(dir))
}
