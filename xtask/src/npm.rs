//! Builds, checks and packs the npm package.

use std::path::{Path, PathBuf};

use anyhow::Result;
use wasm_bindgen_cli_support::Bindgen;
use xshell::{Cmd, Shell, cmd};

use crate::lint;
use crate::stages::BUILT_IN;
use crate::tools::{self, WASM_TARGET, WasmRust};

const PACKAGE: &str = "hosts/node";
const MANIFEST: &str = "hosts/node/Cargo.toml";
/// Each with its cargo profile.
const CRATES: [(&str, &str); 2] = [("engine", "engine"), ("transpiler", "release")];

/// The directory that holds Node 24, its npm, and Bun.
pub fn runtimes(sh: &Shell) -> Result<PathBuf> {
    Ok(tools::conda(sh, "js", &["nodejs=24.13.0", "bun=1.3.11"])?.join("bin"))
}

/// Returns the tarball.
pub fn pack(sh: &Shell) -> Result<PathBuf> {
    build(sh)?;
    let (sh, dist) = (package_shell(sh)?, crate::target().join("dist"));
    sh.create_dir(&dist)?;
    let npm = runtimes(&sh)?.join("npm");
    Ok(dist.join(cmd!(sh, "{npm} pack --silent --pack-destination {dist}").quiet().read()?))
}

/// Measures what `pack` built.
pub fn bench(sh: &Shell, history: &Path, flag: Option<&str>) -> Result<()> {
    let sh = package_shell(sh)?;
    let node = runtimes(&sh)?.join("node");
    Ok(cmd!(sh, "{node} scripts/bench.js {history} {flag...}").quiet().run()?)
}

/// Lints the Rust and the JavaScript. `pack` checks the types, as it compiles them.
pub fn lint(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --check --manifest-path {MANIFEST} -p jev-js-engine -p jev-js-transpiler").run()?;
    let rust = WasmRust::find(sh)?;
    for (name, profile) in CRATES {
        let (build, package) = (cargo_build(sh, &rust, name, profile)?, format!("jev-js-{name}"));
        lint::clippy_in(build, &rust.sysroot.join("bin/clippy-driver"), &[&package])?;
    }
    let sh = package_shell(sh)?;
    let oxlint = sh.current_dir().join("node_modules/.bin/oxlint");
    Ok(cmd!(sh, "{oxlint} --deny-warnings --config .oxlintrc.json").arg(crate::root()).run()?)
}

/// One of the package's build tools. It needs Node on its path.
pub fn tool(sh: &Shell, name: &str) -> Result<PathBuf> {
    Ok(package_shell(sh)?.current_dir().join("node_modules/.bin").join(name))
}

/// A shell in the package, with the pinned Node first on its path and the build tools installed.
fn package_shell(sh: &Shell) -> Result<Shell> {
    let (bin, sh) = (runtimes(sh)?, sh.clone());
    sh.set_var("PATH", tools::path_with([bin.clone()])?);
    sh.change_dir(crate::root().join(PACKAGE));
    tools::once(&sh, Path::new("node_modules"), &sh.read_file("package-lock.json")?, || {
        Ok(cmd!(sh, "{bin}/npm ci --silent --no-audit --no-fund --ignore-scripts").run()?)
    })?;
    Ok(sh)
}

fn cargo_build<'a>(sh: &'a Shell, rust: &WasmRust, name: &str, profile: &str) -> Result<Cmd<'a>> {
    let cargo = rust.cargo(sh)?.args(["build", "--quiet", "--locked", "--profile", profile]);
    Ok(cargo
        .args(["--manifest-path", MANIFEST, "--target", WASM_TARGET, "--package"])
        .arg(format!("jev-js-{name}")))
}

/// Fills `dist/` in the package.
fn build(sh: &Shell) -> Result<()> {
    let (package, bin) = (package_shell(sh)?, runtimes(sh)?);
    package.remove_path("dist")?;
    for (name, profile) in CRATES {
        cargo_build(sh, &WasmRust::find(sh)?, name, profile)?.quiet().run()?;
        bind(&package, name, &WasmRust::output(profile, &format!("jev_js_{name}")))?;
    }
    let stages = BUILT_IN.map(|name| crate::root().join(format!("guest/dist/{name}.wasm")));
    Ok(cmd!(package, "{bin}/node scripts/build.js {stages...}").quiet().run()?)
}

/// wasm-bindgen's bindings hold one instance for good. Inside a function they give a new one on each
/// call, which is how a panic is survived, and how the transpiler's memory is given back.
fn bind(sh: &Shell, name: &str, wasm: &Path) -> Result<()> {
    let mut bindgen = Bindgen::new();
    bindgen.input_path(wasm).no_modules(true)?.typescript(true);
    let mut output = bindgen.remove_name_section(true).remove_producers_section(true).generate_output()?;
    let source = format!("export default function bind() {{\n{}\nreturn wasm_bindgen;\n}}\n", output.js());
    let types = format!(
        "{}\nexport default function bind(): typeof wasm_bindgen;\n",
        output.ts().unwrap_or_default()
    );
    sh.write_file(format!("src/generated/{name}.js"), source)?;
    sh.write_file(format!("src/generated/{name}.d.ts"), types)?;
    Ok(sh.write_file(format!("dist/{name}.wasm"), output.wasm_mut().emit_wasm())?)
}
