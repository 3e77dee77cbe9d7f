//! Builds the example stages and the tutorial's as a user would: with `jev-wasm stage`, outside the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, TempDir, cmd};

use crate::tools::{self, WasmRust};
use crate::{npm, python, reuse, root, target};

const SCRIPTED: [(&str, &str); 2] = [("strip-ansi", "js"), ("pack-jsonl", "python")];
const TUTORIAL: &str = "docs/writing-a-stage.md";

/// A scratch folder for projects, with their build tools in reach.
struct Workshop {
    sh: Shell,
    cli: PathBuf,
    folder: TempDir,
}

impl Workshop {
    fn open(sh: &Shell) -> Result<Workshop> {
        let (sh, tools) = (sh.clone(), tools::cache()?.join("componentize"));
        sh.set_var("PATH", tools::path_with([tools.join("bin"), npm::runtimes(&sh)?])?);
        let package = sh.read_file("guest/templates/js/package.json")?;
        let requirement = sh.read_file("guest/templates/python/requirements.txt")?;
        tools::once(&sh, &tools, &format!("{package}{requirement}"), || {
            sh.write_file(tools.join("package.json"), &package)?;
            cmd!(sh, "npm install --silent --no-audit --no-fund --prefix {tools}").run()?;
            cmd!(sh, "python3 -m venv {tools}").run()?;
            Ok(cmd!(sh, "{tools}/bin/pip install --quiet --disable-pip-version-check")
                .arg(requirement.trim())
                .run()?)
        })?;
        let folder = sh.create_temp_dir()?;
        std::os::unix::fs::symlink(tools.join("node_modules"), folder.path().join("node_modules"))?;
        Ok(Workshop { sh, cli: target().join("dist/jev-wasm"), folder })
    }

    fn scaffold(&self, name: &str, language: &str) -> Result<PathBuf> {
        let (sh, cli, project) = (&self.sh, &self.cli, self.folder.path().join(language).join(name));
        cmd!(sh, "{cli} stage new {project} --lang {language}").quiet().ignore_stdout().run()?;
        if language == "rust" {
            sh.copy_file(root().join("guest/Cargo.lock"), &project)?;
        }
        Ok(project)
    }

    fn test(&self, project: &Path, language: &str) -> Result<()> {
        let (sh, _inside) = (&self.sh, self.sh.push_dir(project));
        let test = match language {
            "rust" => cmd!(sh, "cargo test --quiet").env("CARGO_TARGET_DIR", target().join("guest")),
            "python" => cmd!(sh, "python3 -m unittest --quiet"),
            _ => cmd!(sh, "npm test --silent"),
        };
        Ok(test.run()?)
    }

    /// For a project that `scaffold` wrote. The tools for scripts never give the same bytes twice, and every host
    /// takes long to compile new ones.
    fn build_once(&self, project: &Path) -> Result<PathBuf> {
        let name = project.strip_prefix(self.folder.path())?.to_string_lossy();
        let file = Path::new(project.file_name().unwrap_or_default()).with_extension("wasm");
        let sources = [project, Path::new("hosts/cli/src/commands/stage")];
        let built = reuse::built(&self.sh, &name, &sources, |folder| {
            Ok(self.sh.copy_file(self.build(project)?, folder)?)
        });
        Ok(built?.join(file))
    }

    fn build(&self, project: &Path) -> Result<String> {
        let cli = match project.join("Cargo.toml").exists() {
            true => WasmRust::find(&self.sh)?.command(&self.sh, &self.cli)?,
            false => self.sh.cmd(&self.cli),
        };
        Ok(cli.args(["stage", "build"]).arg(project).read()?)
    }
}

/// Tests the examples, and leaves them in `target/dist/examples`.
pub fn build(sh: &Shell) -> Result<()> {
    let (workshop, out) = (Workshop::open(sh)?, target().join("dist/examples"));
    sh.create_dir(&out)?;
    sh.copy_file(workshop.build(&root().join("examples/stages/redact"))?, &out)?;
    for (name, language) in SCRIPTED {
        let project = workshop.scaffold(name, language)?;
        for file in sh.read_dir(format!("examples/stages/{name}"))?.into_iter().filter(|path| path.is_file())
        {
            sh.copy_file(file, &project)?;
        }
        sh.copy_file(workshop.build_once(&project)?, &out)?;
        workshop.test(&project, language)?;
    }
    Ok(())
}

/// Each block of code in the tutorial is a file that `stage new` writes, and each project builds.
pub fn tutorial(sh: &Shell) -> Result<()> {
    let (workshop, tutorial) = (Workshop::open(sh)?, sh.read_file(TUTORIAL)?);
    for (language, file) in [("rust", "src/lib.rs"), ("python", "stage.py"), ("js", "stage.js")] {
        let project = workshop.scaffold("hello", language)?;
        let fence = format!("```{language}\n");
        let blocks =
            Vec::from_iter(tutorial.split(&fence).skip(1).filter_map(|rest| rest.split("```").next()));
        ensure!(
            blocks == [sh.read_file(project.join(file))?],
            "{TUTORIAL} differs from guest/templates/{language}/{file}"
        );
        workshop.build_once(&project)?;
        workshop.test(&project, language)?;
    }
    Ok(())
}

/// Checks the types of the SDKs, templates and examples. The other linters cover the whole checkout.
pub fn lint(sh: &Shell) -> Result<()> {
    cmd!(sh, "rustfmt --check --edition 2024 guest/templates/rust/src/lib.rs").run()?;
    for stage in ["guest/templates/python/stage.py", "examples/stages/pack-jsonl/stage.py"] {
        let mypy = python::tool(sh, "mypy")?.env("MYPYPATH", "guest/sdk-python");
        mypy.args([stage, "guest/sdk-python/jev"]).run()?;
    }
    let (workshop, tsc) = (Workshop::open(sh)?, npm::tool(sh, "tsc")?);
    let (sh, project) = (&workshop.sh, workshop.scaffold("hello", "js")?);
    sh.copy_file("examples/stages/strip-ansi/stage.js", project.join("example.js"))?;
    let contract =
        "declare module 'jev:bus/*' { export function text(item: number): Uint8Array | undefined }";
    sh.write_file(project.join("contract.d.ts"), contract)?;
    sh.change_dir(project);
    let files = ["contract.d.ts", "example.js", "jev/component.js", "jev/testing.js"];
    Ok(cmd!(sh, "{tsc} --noEmit --checkJs --strict --module nodenext --target es2023 {files...}").run()?)
}
