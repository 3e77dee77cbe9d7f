//! The flags of every command that runs a chain.

use anyhow::{Result, bail};
use clap::Args;
use jev_engine::bus::Bus;
use jev_engine::config::Profile;
use jev_engine::outline::format::Format;
use jev_engine::stage::chain::Options;
use jev_native::{Home, Log};
use serde_json::Value;

#[derive(Args, Clone)]
pub struct ChainFlags {
    /// lossless, balanced or lean [default: as in config.toml, else lossless]
    #[arg(long, value_name = "P")]
    pub profile: Option<Profile>,

    /// A stage's setting, such as dedup.policy=receipts
    #[arg(long = "set", value_name = "STAGE.KEY=VALUE", value_parser = parse_setting)]
    pub settings: Vec<Setting>,

    /// pi, opencode, opencode-v2, openai, anthropic, responses or gemini [default: told from the content]
    #[arg(long, value_name = "F")]
    pub format: Option<Format>,

    /// Let trim cut as if the model had jev_recall. A session file does not list the model's tools
    #[arg(long)]
    pub with_recall: bool,
}

#[derive(Clone)]
pub struct Setting {
    pub stage: String,
    pub key: String,
    pub value: Value,
}

fn parse_setting(text: &str) -> Result<Setting, &'static str> {
    let parts =
        text.split_once('=').and_then(|(name, value)| Some((name.trim().split_once('.')?, value.trim())));
    let ((stage, key), value) = parts.ok_or("write it as STAGE.KEY=VALUE")?;
    Ok(Setting {
        stage: stage.into(),
        key: key.into(),
        value: serde_json::from_str(value).unwrap_or_else(|_| value.into()),
    })
}

impl ChainFlags {
    pub fn set(&mut self, stage: &str, key: &str, value: impl Into<Value>) {
        self.settings.push(Setting { stage: stage.into(), key: key.into(), value: value.into() });
    }

    /// No `stages` means the profile's.
    pub fn options(&self, stages: &[String]) -> Options {
        let mut options = Options {
            profile: self.profile,
            assume_recall: self.with_recall,
            stages: (!stages.is_empty()).then(|| stages.to_vec()),
            ..Options::default()
        };
        for Setting { stage, key, value } in self.settings.iter().cloned() {
            options.settings.entry(stage).or_default().insert(key, value);
        }
        options
    }

    pub fn open(&self, stages: &[String], log: Option<Log>) -> Result<Bus> {
        self.open_with(self.options(stages), log)
    }

    pub fn open_with(&self, options: Options, log: Option<Log>) -> Result<Bus> {
        let bus = jev_native::open(Home::locate()?, options, log)?.checked()?;
        let setup = bus.setup();
        let names: Vec<&str> = setup.chain.iter().map(|link| link.stage.name()).collect();
        if let Some(Setting { stage, .. }) =
            self.settings.iter().find(|setting| !names.contains(&&*setting.stage))
        {
            bail!(
                "--set names the stage {stage}, which is not in the chain; use one of {}",
                names.join(", ")
            );
        }
        Ok(bus)
    }
}
