//! A user's home directory, with stand-ins for the harnesses' programs. tests/live has the real ones.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use flate2::write::GzEncoder;
use serde_json::Value;

use jev_testing::{Ran, Scratch};

/// Like the real one, it writes the whole file anew.
pub const PI: &str = r#"echo '{"packages": ["jev/jev-wasm"]}' > "$PI_CODING_AGENT_DIR/settings.json""#;

pub struct User {
    pub scratch: Scratch,
    /// It has a space, a quote and another script in it.
    pub home: PathBuf,
}

impl User {
    pub fn new() -> User {
        let scratch = Scratch::new();
        let user = User { home: scratch.path("Zoë's 家"), scratch };
        fs::create_dir(&user.home).unwrap();
        user.pack(&[("dist/index.js", "one")]);
        user
    }

    pub fn with_compiled_stages(self) -> User {
        self.write(".jev/wasm/config.toml", "deadline_ms = 60000\n");
        std::os::unix::fs::symlink(self.scratch.path("home/cache"), self.home.join(".jev/wasm/cache"))
            .unwrap();
        self
    }

    pub fn pack(&self, files: &[(&str, &str)]) {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (name, text) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            archive.append_data(&mut header, format!("package/{name}"), text.as_bytes()).unwrap();
        }
        let name = format!("dist/jev-wasm-{}.tgz", env!("CARGO_PKG_VERSION"));
        self.scratch.write(&name, archive.into_inner().unwrap().finish().unwrap());
    }

    pub fn add_program(&self, name: &str, script: &str) {
        let name = format!("bin/{name}");
        self.scratch.write(&name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.scratch.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.scratch.write(self.home.join(name).to_str().unwrap(), content);
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home.join(name)).unwrap()
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn change(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut value = self.json(name);
        change(&mut value);
        self.write(name, value.to_string());
    }

    /// Every file and folder outside `.jev`.
    pub fn tree(&self) -> BTreeMap<String, String> {
        let entries =
            walkdir::WalkDir::new(&self.home).into_iter().filter_entry(|entry| entry.file_name() != ".jev");
        let describe = |entry: walkdir::DirEntry| {
            let name = entry.path().strip_prefix(&self.home).unwrap().display().to_string();
            (name, String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default()).into())
        };
        entries.flatten().map(describe).collect()
    }

    /// Changes with any write under the home, even one of the same bytes.
    pub fn stamps(&self) -> Vec<(PathBuf, u64, i64, i64)> {
        let entries = walkdir::WalkDir::new(&self.home).sort_by_file_name().into_iter().flatten();
        let stamp = |file: fs::Metadata, path| (path, file.ino(), file.mtime(), file.mtime_nsec());
        entries.map(|entry| stamp(entry.metadata().unwrap(), entry.into_path())).collect()
    }

    pub fn run(&self, line: &str) -> Ran {
        self.run_with(line, &[])
    }

    /// Each variable names a folder in the home.
    pub fn run_with(&self, line: &str, folders: &[(&str, &str)]) -> Ran {
        let variables = folders.iter().map(|(name, below)| (name, self.home.join(below)));
        self.command(line).envs(variables).output().unwrap().into()
    }

    pub fn run_in(&self, line: &str, variables: &[(&str, &str)]) -> Ran {
        self.command(line).envs(variables.iter().copied()).output().unwrap().into()
    }

    /// `install` starts no proxy, since most tests give it no upstream of their own.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.scratch.command();
        command
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", self.scratch.path("bin"))
            .args(line.split(' '));
        if line.starts_with("install") {
            command
                .arg("--no-start")
                .args(["--packages", "dist"].iter().filter(|_| !line.contains("--packages")));
        }
        command
    }

    /// As a harness runs a hook.
    pub fn shell(&self, line: &str) -> Ran {
        Command::new("/bin/sh")
            .args(["-c", line])
            .env_clear()
            .env("HOME", &self.home)
            .output()
            .unwrap()
            .into()
    }
}
