//! Finds the tools that builds and tests need, and installs what is missing in the user's cache.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use xshell::{Cmd, Shell, cmd};

/// One exact version, because the stages must come out byte for byte the same everywhere.
const WASM_RUST: &str = "1.96.0";
pub const WASM_TARGET: &str = "wasm32-unknown-unknown";

pub fn cache() -> Result<PathBuf> {
    Ok(dirs::cache_dir().context("no cache directory; set HOME")?.join("jev-wasm"))
}

/// A conda-forge environment with these packages, made once.
pub fn conda(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let prefix = cache()?.join(name);
    once(sh, &prefix, &packages.join(" "), || {
        if cmd!(sh, "micromamba --version").quiet().read().is_err() {
            bail!(
                "{} are missing; install micromamba (https://mamba.readthedocs.io) to have them fetched",
                packages.join(", ")
            );
        }
        Ok(cmd!(sh, "micromamba create --yes --quiet --prefix {prefix} --override-channels --channel conda-forge {packages...}").run()?)
    })?;
    Ok(prefix)
}

/// Runs `install` unless `dir` was filled with `contents` before, to the end.
pub fn once(sh: &Shell, dir: &Path, contents: &str, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let stamp = dir.join(".installed");
    if sh.read_file(&stamp).ok().as_deref() != Some(contents) {
        sh.remove_path(dir)?;
        install()?;
        sh.write_file(stamp, contents)?;
    }
    Ok(())
}

/// The Rust toolchain that builds for wasm.
pub struct WasmRust {
    pub sysroot: PathBuf,
}

impl WasmRust {
    pub fn find(sh: &Shell) -> Result<WasmRust> {
        let name = format!("rust-{WASM_RUST}");
        let install = cmd!(
            sh,
            "rustup toolchain install {WASM_RUST} --no-self-update --profile minimal --component clippy --target {WASM_TARGET}"
        );
        if !cache()?.join(&name).join(".installed").exists() && install.quiet().ignore_stderr().read().is_ok()
        {
            return Ok(WasmRust {
                sysroot: cmd!(sh, "rustup run {WASM_RUST} rustc --print sysroot").read()?.into(),
            });
        }
        let packages = [format!("rust={WASM_RUST}"), format!("rust-std-{WASM_TARGET}={WASM_RUST}")];
        Ok(WasmRust { sysroot: conda(sh, &name, &packages.each_ref().map(String::as_str))? })
    }

    pub fn clippy(&self) -> PathBuf {
        self.sysroot.join("bin/clippy-driver")
    }

    /// Its cargo, with a target directory of its own and no path of this machine in the output.
    pub fn cargo<'a>(&self, sh: &'a Shell) -> Result<Cmd<'a>> {
        self.command(sh, &self.sysroot.join("bin/cargo"))
    }

    /// A program that runs that cargo.
    pub fn command<'a>(&self, sh: &'a Shell, program: &Path) -> Result<Cmd<'a>> {
        let (bin, home) = (self.sysroot.join("bin"), dirs::home_dir().unwrap_or_default());
        let version = sh.cmd(bin.join("rustc")).arg("-vV").read()?;
        let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).unwrap_or_default();
        let cargo_home = std::env::var_os("CARGO_HOME").map_or_else(|| home.join(".cargo"), PathBuf::from);
        let flags = [
            "-Ctarget-feature=+simd128".to_string(),
            format!("--remap-path-prefix={}=/cargo", cargo_home.display()),
            format!(
                "--remap-path-prefix={}=/rustc/{commit}",
                self.sysroot.join("lib/rustlib/src/rust").display()
            ),
        ];
        Ok(sh
            .cmd(program)
            .env("PATH", path_with([bin.clone()])?)
            .env_remove("CARGO_PROFILE_RELEASE_OPT_LEVEL")
            .env("RUSTC", bin.join("rustc"))
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .env("CARGO_TARGET_DIR", crate::target().join("wasm")))
    }

    pub fn output(profile: &str, name: &str) -> PathBuf {
        crate::target().join("wasm").join(WASM_TARGET).join(profile).join(name).with_extension("wasm")
    }
}

pub fn path_with(first: impl IntoIterator<Item = PathBuf>) -> Result<std::ffi::OsString> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths(first.into_iter().chain(std::env::split_paths(&path)))?)
}
