use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use jev_engine::base::lock;
use jev_engine::bus::Bus;
use jev_engine::stage::runtime::{Component, Runtime};
use jev_native::{Home, Wasmtime};
use serde_json::Value;
use tempfile::TempDir;

use super::Carrier;

/// Compiles each stage once for all tests, and leaves it where the binary finds it too.
struct SharedRuntime {
    wasmtime: Wasmtime,
    loaded: Mutex<BTreeMap<String, Arc<dyn Component>>>,
}

impl Runtime for SharedRuntime {
    fn load(&self, spec: &str) -> Result<Arc<dyn Component>, String> {
        let mut loaded = lock(&self.loaded);
        if !loaded.contains_key(spec) {
            loaded.insert(spec.into(), self.wasmtime.load(spec)?);
        }
        Ok(loaded[spec].clone())
    }

    fn compile(&self, wasm: &[u8]) -> Result<Arc<dyn Component>, String> {
        self.wasmtime.compile(wasm)
    }
}

fn shared_home() -> PathBuf {
    crate::binary().with_file_name("test-home")
}

static RUNTIME: LazyLock<Arc<SharedRuntime>> = LazyLock::new(|| {
    let wasmtime = Wasmtime::new(Home::new(shared_home()), None).unwrap();
    let runtime = SharedRuntime { wasmtime, loaded: Mutex::default() };
    for stage in jev_engine::contract::rules::BUILT_IN {
        runtime.load(stage).unwrap();
    }
    Arc::new(runtime)
});

/// A working directory with a jev-wasm home in it.
pub struct Scratch(TempDir);

impl Scratch {
    #[expect(clippy::new_without_default, reason = "it makes a folder")]
    pub fn new() -> Scratch {
        LazyLock::force(&RUNTIME);
        let scratch = Scratch(TempDir::new().unwrap());
        // A busy machine must not pause a stage.
        scratch.configure("deadline_ms = 60000\n");
        #[cfg(unix)]
        std::os::unix::fs::symlink(shared_home().join("cache"), scratch.path("home/cache")).unwrap();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn configure(&self, toml: impl AsRef<[u8]>) {
        self.write("home/config.toml", toml);
    }

    /// Every file under `folder`, but for compiled stages.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.path(folder)).sort_by_file_name().into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
    }

    /// A new process's view of this home. `options` are as the JavaScript and Python hosts take them.
    pub fn carrier(&self, options: Value) -> Carrier {
        let home = Arc::new(Home::new(self.path("home")));
        Carrier::new(Bus::new(RUNTIME.clone(), home, serde_json::from_value(options).unwrap()))
    }

    /// The real binary, in this directory and with this home.
    pub fn command(&self) -> Command {
        let mut command = Command::new(crate::binary());
        command.current_dir(self.0.path()).env("JEV_WASM_HOME", self.path("home")).env("HOME", self.0.path());
        // Without the developer's consent and keys, no test can reach a real evaluator.
        let is_private = |name: &String| name.starts_with("JEV_PRUNE_") || name.ends_with("_API_KEY");
        for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_private) {
            command.env_remove(name);
        }
        command.env_remove("JEV_BUS_HOME");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.pipe(arguments, "")
    }

    pub fn pipe(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        self.write("stdin", input);
        let stdin = fs::File::open(self.path("stdin")).unwrap();
        self.command().args(arguments).stdin(stdin).output().unwrap().into()
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Ran {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// What a successful run printed.
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        &self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.ok()).unwrap()
    }

    #[track_caller]
    pub fn messages(&self) -> Vec<Value> {
        serde_json::from_value(self.json()["messages"].take()).unwrap()
    }

    /// The one line of a refusal, without the program's name.
    #[track_caller]
    pub fn error(&self) -> &str {
        assert_eq!((self.code, self.stderr.lines().count()), (Some(1), 1), "{}", self.stderr);
        self.stderr.trim_end().strip_prefix("jev-wasm: ").unwrap()
    }
}
