use std::ffi::OsStr;
use std::fs;
use std::io::{Write, stderr, stdout};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde_json::Value;

use super::language::Language;

const RUST_TARGET: &str = "wasm32-unknown-unknown";
const COMPONENTIZE_PY: &str = "componentize-py";
const COMPONENTIZE_JS: &str = "@bytecodealliance/componentize-js";

/// Build a project with its language's own tools, and print the path of the component
///
/// Rust needs the wasm32-unknown-unknown target. componentize-py and componentize-js are installed in the
/// project if they are missing. Building runs the project's code outside the sandbox.
#[derive(Args)]
#[command(after_help = "Examples:\n  jev-wasm stage build\n  jev-wasm stage build hello")]
pub struct Build {
    #[arg(default_value = ".")]
    dir: PathBuf,
}

impl Build {
    pub fn run(self) -> Result<()> {
        let language = Language::of(&self.dir).with_context(|| {
            let folder = self.dir.display();
            format!("{folder} has no Cargo.toml, stage.py or stage.js; give a folder that `jev-wasm stage new` wrote")
        })?;
        let project = Project(self.dir.canonicalize()?);
        let mut name = project.0.file_name().unwrap_or(OsStr::new("stage")).to_owned();
        name.push(".wasm");
        let output = project.0.join("target").join(name);
        fs::create_dir_all(project.0.join("target")).context("cannot make the project's target folder")?;
        match language {
            Language::Rust => project.build_rust(&output),
            Language::Python => project.build_python(&output),
            Language::Js => project.build_js(&output),
        }?;
        Ok(writeln!(stdout(), "{}", output.display())?)
    }
}

struct Project(PathBuf);

/// Returns what the tool wrote to stdout, if that was piped.
fn run(command: &mut Command) -> Result<Vec<u8>> {
    let tool = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let output = command.output();
    let output = output
        .map_err(|error| anyhow!("cannot run {tool} ({}); install it and put it on PATH", error.kind()))?;
    ensure!(output.status.success(), "{tool} failed; its messages above say why");
    Ok(output.stdout)
}

impl Project {
    /// Our stdout is for the component's path alone.
    fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(&self.0).stdout(stderr()).stderr(Stdio::inherit());
        command
    }

    fn build_rust(&self, output: &Path) -> Result<()> {
        let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
        let mut query = self.command(rustc, &format!("--print target-libdir --target {RUST_TARGET}"));
        ensure!(
            Path::new(String::from_utf8_lossy(&run(query.stdout(Stdio::piped()))?).trim()).is_dir(),
            "this Rust has no {RUST_TARGET} target; run `rustup target add {RUST_TARGET}`, or use conda-forge's \
             packages rust and rust-std-{RUST_TARGET}"
        );
        // This linker comes with rustc, and writes a component where the default one writes a module.
        let arguments = format!(
            "rustc --lib --release --target {RUST_TARGET} --message-format json-render-diagnostics -- \
             -Clinker=wasm-component-ld"
        );
        let messages = run(self.command("cargo", &arguments).stdout(Stdio::piped()))?;
        let messages: Vec<Value> =
            serde_json::Deserializer::from_slice(&messages).into_iter().map_while(Result::ok).collect();
        let mut files = messages.iter().filter_map(|message| message["filenames"].as_array()).flatten();
        let built = files
            .rfind(|file| file.as_str().is_some_and(|file| file.ends_with(".wasm")))
            .and_then(Value::as_str);
        let built = built
            .context("cargo built no .wasm file; set crate-type = [\"cdylib\"] under [lib] in Cargo.toml")?;
        fs::copy(built, output).map(drop).with_context(|| format!("cannot write {}", output.display()))
    }

    fn build_python(&self, output: &Path) -> Result<()> {
        let (venv, path) = (self.0.join(".venv"), std::env::var_os("PATH").unwrap_or_default());
        let own = venv.join("bin").join(COMPONENTIZE_PY);
        let is_on_path = std::env::split_paths(&path).any(|folder| folder.join(COMPONENTIZE_PY).is_file());
        if !own.is_file() && !is_on_path {
            eprintln!("Installing {COMPONENTIZE_PY} in the project's .venv, once.");
            run(&mut self.command("python3", "-m venv .venv"))?;
            run(&mut self.command(venv.join("bin/python"), "-m pip install --quiet -r requirements.txt"))?;
        }
        let tool = if own.is_file() { own } else { COMPONENTIZE_PY.into() };
        let mut command =
            self.command(tool, "--quiet -d jev/wit -w plain-stage componentize jev.component -o");
        // That is where the tool looks for the project's dependencies.
        command.envs(venv.is_dir().then_some(("VIRTUAL_ENV", &venv)));
        run(command.arg(output)).map(drop)
    }

    fn build_js(&self, output: &Path) -> Result<()> {
        if !self.0.ancestors().any(|folder| folder.join("node_modules").join(COMPONENTIZE_JS).is_dir()) {
            eprintln!("Installing {COMPONENTIZE_JS} in the project, once.");
            run(&mut self.command("npm", "install --include=dev --no-audit --no-fund --loglevel error"))?;
        }
        run(self.command("node", "jev/build.js").arg(output)).map(drop)
    }
}
