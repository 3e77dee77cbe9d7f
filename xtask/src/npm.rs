//! Builds, checks and packs the npm package.

use std::path::{Path, PathBuf};

use anyhow::Result;
use wasm_bindgen_cli_support::Bindgen;
use xshell::{Shell, cmd};

use crate::reuse;
use crate::tools::{self, WASM_TARGET, WasmRust};

const PACKAGE: &str = "hosts/node";
const MANIFEST: &str = "hosts/node/Cargo.toml";
const BUN: &str = "1.5.0";
/// Each with its cargo profile, and the part of the engine that it uses.
const CRATES: [(&str, &str, &[&str]); 2] = [
    ("engine", "engine", &["engine", "guest/rules", "guest/secrets"]),
    ("transpiler", "release", &["engine/src/base", "engine/src/contract", "guest/rules"]),
];

/// The directory that holds Node 24 and its npm.
pub fn runtimes(sh: &Shell) -> Result<PathBuf> {
    Ok(tools::conda(sh, "node-24.16", &["nodejs=24.16.0"])?.join("bin"))
}

/// From its makers' npm package, since conda-forge's Bun is older than the one inside OpenCode. Returns its folder.
pub fn install_bun(sh: &Shell) -> Result<PathBuf> {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let processor = if cfg!(target_arch = "x86_64") { "x64" } else { std::env::consts::ARCH };
    let (name, folder) = (format!("@oven/bun-{system}-{processor}"), tools::cache()?.join("bun"));
    let (package, bin) = (format!("{name}@{BUN}"), runtimes(sh)?);
    tools::once(sh, &folder, &package, || {
        let install = cmd!(
            sh,
            "{bin}/npm install --silent --no-audit --no-fund --ignore-scripts --prefix {folder} {package}"
        );
        Ok(install.env("PATH", tools::path_with([bin.clone()])?).run()?)
    })?;
    Ok(folder.join("node_modules").join(name).join("bin"))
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
    let (node, path) = (runtimes(&sh)?.join("node"), tools::path_with([install_bun(&sh)?])?);
    Ok(cmd!(sh, "{node} scripts/bench.js {history} {flag...}").env("PATH", path).quiet().run()?)
}

/// `pack` checks the types, as it compiles them.
pub fn lint(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --check --manifest-path {MANIFEST} -p jev-js-engine -p jev-js-transpiler").run()?;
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

/// Fills `dist/` in the package.
fn build(sh: &Shell) -> Result<()> {
    let (package, bin) = (package_shell(sh)?, runtimes(sh)?);
    package.remove_path("dist")?;
    for (name, profile, engine_parts) in CRATES {
        let own = format!("{PACKAGE}/{name}");
        let sources = [&[&own, MANIFEST, "hosts/node/Cargo.lock", "wit"], engine_parts].concat();
        // What was built without clippy does not stand in for a build with it.
        let key = format!("{name}{}", sh.var_os("CLIPPY_ARGS").map_or("", |_| "-linted"));
        let built = reuse::built(sh, &key, &sources, |folder| {
            let cargo =
                WasmRust::find(sh)?.cargo(sh)?.args(["build", "--quiet", "--locked", "--profile", profile]);
            let cargo = cargo.args(["--manifest-path", MANIFEST, "--target", WASM_TARGET, "--package"]);
            cargo.arg(format!("jev-js-{name}")).quiet().run()?;
            bind(sh, &WasmRust::output(profile, &format!("jev_js_{name}")), &folder.join(name))
        })?;
        for (extension, folder) in [("js", "src/generated"), ("d.ts", "src/generated"), ("wasm", "dist")] {
            package.copy_file(built.join(name).with_extension(extension), package.create_dir(folder)?)?;
        }
    }
    let names = jev_rules::BUILT_IN.iter().filter(|&&name| name != jev_rules::JUDGE);
    let stages = names.map(|name| crate::root().join(format!("guest/dist/{name}.wasm")));
    Ok(cmd!(package, "{bin}/node scripts/build.js {stages...}").quiet().run()?)
}

/// wasm-bindgen's bindings hold one instance for good. Inside a function they give a new one on each
/// call, which is how a panic is survived, and how the transpiler's memory is given back.
fn bind(sh: &Shell, wasm: &Path, stem: &Path) -> Result<()> {
    let mut bindgen = Bindgen::new();
    bindgen.input_path(wasm).no_modules(true)?.typescript(true);
    let mut output = bindgen.remove_name_section(true).remove_producers_section(true).generate_output()?;
    let source = format!("export default function bind() {{\n{}\nreturn wasm_bindgen;\n}}\n", output.js());
    let types = format!(
        "{}\nexport default function bind(): typeof wasm_bindgen;\n",
        output.ts().unwrap_or_default()
    );
    sh.write_file(stem.with_extension("js"), source)?;
    sh.write_file(stem.with_extension("d.ts"), types)?;
    Ok(sh.write_file(stem.with_extension("wasm"), output.wasm_mut().emit_wasm())?)
}
