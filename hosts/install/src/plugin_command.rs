//! A harness's own command for adding a plugin.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::NAME;
use super::harness::{Harness, Places};

const TIME_LIMIT: Duration = Duration::from_secs(180);
const XDG_VARIABLES: [&str; 4] = ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"];

pub struct PluginCommand {
    harness: Harness,
    program: PathBuf,
    /// The plugin's.
    pub folder: PathBuf,
    root: PathBuf,
    foreign_home: Option<PathBuf>,
}

impl PluginCommand {
    pub fn new(harness: Harness, program: PathBuf, folder: &Path, root: &Path, places: &Places) -> Self {
        let foreign_home = places.is_foreign.then(|| places.user.clone());
        PluginCommand { harness, program, folder: folder.into(), root: root.into(), foreign_home }
    }

    fn arguments(&self) -> Vec<OsString> {
        match self.harness {
            Harness::Hermes => vec!["plugins".into(), "enable".into(), NAME.into()],
            Harness::Opencode => vec!["plugin".into(), (&self.folder).into(), "--global".into()],
            _ => vec!["install".into(), (&self.folder).into()],
        }
    }

    pub fn describe(&self) -> String {
        format!("{} {}", self.harness.name(), self.arguments().join(" ".as_ref()).display())
    }

    /// To ask OpenCode for its version is to let it write, so a plan cannot know.
    pub fn caveat(&self) -> Option<&'static str> {
        let caveat =
            "That is V1's command. For V2, which has none for a folder, the entry is written directly.";
        (self.harness == Harness::Opencode).then_some(caveat)
    }

    /// OpenCode V2's command takes no folder, and V1's writes only to a root that is named `opencode`.
    pub fn can_run(&self) -> Result<bool> {
        if self.harness != Harness::Opencode {
            return Ok(true);
        }
        let version = self.output(&["--version".into()])?;
        let is_v1 = version.split_whitespace().any(|word| word.trim_start_matches('v').starts_with("1."));
        Ok(is_v1 && self.root.ends_with("opencode"))
    }

    pub fn run(&self) -> Result<()> {
        self.output(&self.arguments()).map(drop)
    }

    fn output(&self, arguments: &[OsString]) -> Result<String> {
        let mut command = Command::new(&self.program);
        if let Some(home) = &self.foreign_home {
            command.env("HOME", home).env("USERPROFILE", home);
            XDG_VARIABLES.iter().fold(&mut command, Command::env_remove);
        }
        let (variable, below) = self.harness.facts().variables[0];
        command.env(
            variable,
            if below.is_empty() { &self.root } else { self.root.parent().unwrap_or(&self.root) },
        );
        // A project's own settings have no part in this.
        let (folder, mut log) = (tempfile::tempdir()?, tempfile::tempfile()?);
        command.args(arguments).current_dir(&folder).stdin(Stdio::null());
        let name = format!("`{} {}`", self.harness.name(), arguments.join(" ".as_ref()).display());
        let child = command.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn();
        let (mut child, start) = (child.with_context(|| format!("cannot start {name}"))?, Instant::now());
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if start.elapsed() > TIME_LIMIT {
                child.kill().and_then(|()| child.wait())?;
                bail!("{name} did not end within {} s", TIME_LIMIT.as_secs());
            }
            std::thread::sleep(Duration::from_millis(20));
        };
        let mut bytes = Vec::new();
        log.rewind().and_then(|()| log.take(1 << 20).read_to_end(&mut bytes))?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let last_line = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed nothing");
        ensure!(status.success(), "{name} failed ({status}): {last_line:.300}");
        Ok(text)
    }
}
