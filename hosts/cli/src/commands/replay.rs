use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use jev_engine::bus::Bus;
use jev_engine::provider::models;
use jev_engine::stage::chain::Options;
use walkdir::WalkDir;

use crate::chain::ChainFlags;
use jev_sessions::input::Input;
use jev_sessions::replay::page::Page;
use jev_sessions::replay::report::{Report, SessionReport, Variant};
use jev_sessions::replay::{Bill, replay};

/// Show what recorded sessions would have cost
///
/// Each request goes through the chain as it would have then, and the agent's behaviour is held fixed.
/// Nothing is stored, and nothing leaves the machine.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  jev-wasm replay ~/.claude/projects --profile balanced\n  jev-wasm replay session.jsonl --profile balanced --html report.html"
)]
pub struct Replay {
    /// Session files, or folders to search for .json and .jsonl files
    #[arg(value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,
    /// Also write one self-contained page, with charts and every edit. It holds transcript text
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// Take this model's prices and thinking rule [default: each session's own model]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The price of a cache read, as a multiple of the input price
    #[arg(long, value_name = "X", value_parser = parse_price)]
    cache_read: Option<f64>,
    /// The price of a cache write, as a multiple of the input price
    #[arg(long, value_name = "X", value_parser = parse_price)]
    cache_write: Option<f64>,
    /// Skip the runs without each stage and with the next profile
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    chain: ChainFlags,
}

fn parse_price(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|price| models::PRICES.contains(price))
        .ok_or("give a number from 0 to 100, such as 0.1")
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let mut options = self.chain.options(&[]);
        options.models.push(models::Entry {
            names: vec!["*".into()],
            cache_read: self.cache_read,
            cache_write: self.cache_write,
            binds_thinking: None,
            cache_seconds: None,
        });
        options.ignore_switch = true;
        let bus = self.chain.open_with(options, None)?;
        let variants = if self.quick { Vec::new() } else { variants(&bus) };
        let mut report =
            Report::new(bus.setup().profile, variants.iter().map(|(variant, _)| variant.clone()).collect());
        let mut page = self.html.as_ref().map(|_| Page::default());

        let files = self.files();
        let progress = ProgressBar::new(files.len() as u64)
            .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?);
        for (file, was_named) in &files {
            progress.set_message(file.display().to_string());
            match self.session(file, &bus, &variants, page.as_mut()) {
                Ok(session) if *was_named || session.requests > 0 => report.sessions.push(session),
                Ok(_) => {}
                Err(error) if *was_named => return Err(error),
                Err(error) => progress.suspend(|| eprintln!("jev-wasm: warning: skipped {error:#}")),
            }
            progress.inc(1);
        }
        progress.finish_and_clear();
        ensure!(
            report.sessions.iter().any(|session| session.requests > 0),
            "found no request to a model there; give a session in which the model has replied"
        );

        if let Some((path, page)) = self.html.as_ref().zip(page) {
            page.write(&report, path).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(writeln!(std::io::stdout(), "{}", if self.json { report.json() } else { report.tables() })?)
    }

    /// Each file, and whether the user named it. One that was only found may be no session at all.
    fn files(&self) -> Vec<(PathBuf, bool)> {
        let is_json = |path: &PathBuf| {
            path.is_file()
                && path.extension().is_some_and(|ending| {
                    ending.eq_ignore_ascii_case("json") || ending.eq_ignore_ascii_case("jsonl")
                })
        };
        let found = |folder| {
            WalkDir::new(folder)
                .sort_by_file_name()
                .into_iter()
                .flatten()
                .map(walkdir::DirEntry::into_path)
                .filter(is_json)
                .map(|file| (file, false))
        };
        self.paths
            .iter()
            .flat_map(|path| if path.is_dir() { found(path).collect() } else { vec![(path.clone(), true)] })
            .collect()
    }

    fn session(
        &self,
        file: &Path,
        bus: &Bus,
        variants: &[(Variant, Options)],
        page: Option<&mut Page>,
    ) -> Result<SessionReport> {
        let input = Input::read(file)?;
        let run = || -> Result<SessionReport> {
            let recording = input.recording()?;
            let mut request = input.request(&recording, self.chain.format)?;
            request.model = self.model.clone().unwrap_or(request.model);
            // A ledger of its own for each run: a session's copy must not inherit the original's edits.
            let play = |options: &Options, detailed| {
                replay(&bus.sibling(options.clone()).unrecorded(), &recording, &request, detailed)
            };
            let played = play(bus.options(), true)?;
            for failure in &played.failures {
                eprintln!("jev-wasm: warning: {}: {failure}, so the figures lack its edits", input.name);
            }
            let mut others = BTreeMap::new();
            for (variant, options) in variants {
                others.insert(
                    variant.name(),
                    play(options, false)?.points.iter().map(|point| point.pruned).sum::<Bill>(),
                );
            }
            let session = SessionReport::new(&input.name, &request.model, &played, others);
            page.into_iter().filter(|_| session.requests > 0).for_each(|page| page.add(&session, &played));
            Ok(session)
        };
        run().with_context(|| input.name.clone())
    }
}

/// The chain without each of its stages, and the next profile.
fn variants(bus: &Bus) -> Vec<(Variant, Options)> {
    let (setup, options) = (bus.setup(), bus.options());
    let without = setup.chain.iter().map(|link| link.stage.name().to_owned());
    let without = without
        .map(|name| (Variant::Without(name.clone()), Options { without: Some(name), ..options.clone() }));
    let next = setup
        .profile
        .next()
        .map(|next| (Variant::Profile(next), Options { profile: Some(next), ..options.clone() }));
    without.chain(next).collect()
}
