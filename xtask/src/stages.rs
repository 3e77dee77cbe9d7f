//! Builds the components. They are committed, so that every package carries the same bytes.

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};
use wit_component::ComponentEncoder;
use xshell::Shell;

use crate::tools::{WASM_TARGET, WasmRust};

/// Each file's path in the repository, and what it should hold.
fn build(sh: &Shell) -> Result<Vec<(String, Vec<u8>)>> {
    let cargo = WasmRust::find(sh)?.cargo(sh)?;
    cargo
        .args([
            "build",
            "--quiet",
            "--release",
            "--locked",
            "--manifest-path",
            "guest/Cargo.toml",
            "--target",
            WASM_TARGET,
        ])
        .quiet()
        .run()?;
    let component = |name| {
        ComponentEncoder::default()
            .validate(true)
            .module(&sh.read_binary_file(WasmRust::output("release", name))?)?
            .encode()
    };
    let (mut files, mut sums) =
        (vec![("tests/fixtures/rogue.wasm".to_string(), component("rogue")?)], String::new());
    for name in jev_rules::BUILT_IN {
        let bytes = component(name)?;
        sums += &format!("{}  {name}.wasm\n", hex::encode(Sha256::digest(&bytes)));
        files.push((format!("guest/dist/{name}.wasm"), bytes));
    }
    files.push(("guest/dist/SHA256SUMS".into(), sums.into_bytes()));
    Ok(files)
}

fn outdated(sh: &Shell) -> Result<Vec<(String, Vec<u8>)>> {
    let mut files = build(sh)?;
    files.retain(|(path, bytes)| sh.read_binary_file(path).ok().as_ref() != Some(bytes));
    Ok(files)
}

pub fn write(sh: &Shell) -> Result<()> {
    outdated(sh)?.into_iter().try_for_each(|(path, bytes)| Ok(sh.write_file(path, bytes)?))
}

pub fn check(sh: &Shell) -> Result<()> {
    let paths: Vec<String> = outdated(sh)?.into_iter().map(|(path, _)| path).collect();
    ensure!(paths.is_empty(), "{} differ from their source; run `cargo xtask stages`", paths.join(", "));
    Ok(())
}
