mod show;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{ArgGroup, Args, Subcommand};
use jev_memory::api::{MANUAL, MAX_CHARS, Operation, http};
use jev_memory::{Access, Place, RELATIONS, Selection, compat, judged, now};
use jev_native::Home;
use serde_json::{Value, json};

use crate::evaluator::EvaluatorFlags;
use jev_sessions::input::Input;

#[derive(Args)]
pub struct PlaceFlags {
    /// The jev-wasm home [default: JEV_WASM_HOME, else ~/.jev/wasm]
    #[arg(long, value_name = "DIR", global = true)]
    home: Option<PathBuf>,
    /// A folder in the git worktree whose memory is meant [default: the current one]
    #[arg(long, value_name = "DIR", global = true)]
    workspace: Option<PathBuf>,
}

impl PlaceFlags {
    pub fn locate(&self) -> Result<Place> {
        let home = self.home.as_ref().map_or_else(Home::locate, |path| Ok(Home::new(path)))?;
        Ok(Place { home, folder: self.workspace.clone() })
    }
}

/// Keep text for this worktree, and find it again from any agent
#[derive(Args)]
#[command(
    after_help = "Examples:\n  jev-wasm memory capture --text 'Deploys must wait for the Friday backup'\n  jev-wasm memory retrieve 'when can we deploy'\n  jev-wasm memory --workspace ~/src/shop status --json"
)]
pub struct MemoryCommand {
    #[command(flatten)]
    place: PlaceFlags,
    /// Print JSON instead of text
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Count what is stored, and list the latest sessions
    #[command(after_help = "Examples:\n  jev-wasm memory status --json")]
    Status,
    /// Store a text and print its ref
    #[command(group(ArgGroup::new("content").required(true)), after_help = "Examples:\n  jev-wasm memory capture --file NOTES.md\n  make 2>&1 | jev-wasm memory capture --file - --origin make --expires-in 7d")]
    Capture {
        /// The text itself
        #[arg(long, group = "content", allow_hyphen_values = true)]
        text: Option<String>,
        /// A text file, or - for stdin
        #[arg(long, group = "content")]
        file: Option<PathBuf>,
        /// Where it came from [default: the file's name, else manual]
        #[arg(long)]
        origin: Option<String>,
        /// The session that it belongs to
        #[arg(long, default_value = MANUAL)]
        session: String,
        /// The agent that it belongs to
        #[arg(long, default_value = MANUAL)]
        harness: String,
        /// Delete it after this long, such as 12h or 7d, unless it is pinned
        #[arg(long, value_name = "TIME", value_parser = parse_duration)]
        expires_in: Option<i64>,
    },
    /// Print the excerpts that match best
    #[command(
        after_help = "Examples:\n  jev-wasm memory retrieve 'why did the migration fail' --max-chars 2000"
    )]
    Retrieve {
        /// Words to look for [default: pinned and newest sources]
        query: Vec<String>,
        /// The budget, from 512 to 100000
        #[arg(long, value_name = "N", default_value_t = MAX_CHARS)]
        max_chars: usize,
        /// Have an evaluator order the best 8, in one paid call. It needs JEV_PRUNE_ALLOW_REMOTE=1
        #[arg(long)]
        jev: bool,
        #[command(flatten)]
        evaluator: EvaluatorFlags,
    },
    /// Have an evaluator say what role each new source has, in one paid call each
    #[command(after_help = "Examples:\n  JEV_PRUNE_ALLOW_REMOTE=1 jev-wasm memory enrich --limit 20")]
    Enrich {
        /// How many of the newest sources, from 1 to 100
        #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100))]
        limit: u32,
        #[command(flatten)]
        evaluator: EvaluatorFlags,
    },
    /// Print a source, or a part of it
    #[command(after_help = "Examples:\n  jev-wasm memory hydrate src_3fa94c01d2b7e658 --offset 6000")]
    Hydrate {
        /// As capture or retrieve printed it
        #[arg(value_name = "REF")]
        reference: String,
        /// The first character
        #[arg(long, value_name = "N", default_value_t = 0)]
        offset: usize,
        /// From 1 to 100000
        #[arg(long, value_name = "N", default_value_t = MAX_CHARS)]
        max_chars: usize,
        /// With its credentials unmasked
        #[arg(long)]
        verbatim: bool,
    },
    /// Put a source first in every search, and keep it from expiring
    #[command(after_help = "Examples:\n  jev-wasm memory pin src_3fa94c01d2b7e658")]
    Pin {
        /// As capture or retrieve printed it
        #[arg(value_name = "REF")]
        reference: String,
        /// Take the pin away
        #[arg(long)]
        remove: bool,
    },
    /// Relate two sources, so that finding one brings the other
    #[command(
        after_help = "Examples:\n  jev-wasm memory link src_9c1e77aa04d3f210 src_3fa94c01d2b7e658 --relation supersedes"
    )]
    Link {
        /// The ref that supports, supersedes or depends on the other
        source: String,
        /// The other ref
        target: String,
        /// What SOURCE is to TARGET
        #[arg(long, value_parser = PossibleValuesParser::new(RELATIONS))]
        relation: String,
        /// Take the link away
        #[arg(long)]
        remove: bool,
    },
    /// Delete sources. Pinned ones go only by ref or with --all
    #[command(group(ArgGroup::new("which").required(true).multiple(true)), after_help = "Examples:\n  jev-wasm memory forget src_3fa94c01d2b7e658\n  jev-wasm memory forget --harness codex --older-than 7d")]
    Forget {
        /// These sources
        #[arg(value_name = "REF", group = "which", conflicts_with_all = ["session", "harness", "older_than", "all"])]
        references: Vec<String>,
        /// Those of this session
        #[arg(long, group = "which")]
        session: Option<String>,
        /// Those of this agent
        #[arg(long, group = "which")]
        harness: Option<String>,
        /// Those last captured this long ago, such as 12h or 7d
        #[arg(long, group = "which", value_name = "TIME", value_parser = parse_duration)]
        older_than: Option<i64>,
        /// Every source of this workspace
        #[arg(long, group = "which", conflicts_with_all = ["session", "harness", "older_than"])]
        all: bool,
    },
    /// Copy every workspace and approved view of a jev-context-fabric home, which stays as it is
    #[command(
        after_help = "Examples:\n  jev-wasm memory import\n  jev-wasm memory import /backup/.jev-context-fabric"
    )]
    Import {
        /// [default: JEV_CONTEXT_HOME, else ~/.jev-context-fabric]
        #[arg(value_name = "FABRIC_HOME")]
        from: Option<PathBuf>,
    },
    /// Serve this workspace's memory as a JSON API on 127.0.0.1
    #[command(
        alias = "serve-http",
        after_help = "Examples:\n  jev-wasm memory serve\n  curl -H \"Authorization: Bearer $(cat ~/.jev/wasm/http-token)\" --json '{\"query\": \"deploy\"}' localhost:8769/v1/retrieve"
    )]
    Serve {
        /// 0 picks a free one
        #[arg(long, default_value_t = 8769)]
        port: u16,
    },
}

/// In milliseconds.
fn parse_duration(text: &str) -> Result<i64, &'static str> {
    let span = text.parse::<jiff::Span>().ok().filter(|span| !span.is_negative());
    let duration = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    duration.map(|duration| duration.as_millis() as i64).ok_or("write it as 30m, 12h, 7d or 2w")
}

fn fabric_home() -> Result<PathBuf> {
    let chosen = std::env::var_os("JEV_CONTEXT_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(std::env::home_dir()?.join(".jev-context-fabric"))).context("give FABRIC_HOME")
}

fn serve(place: &Place, port: u16) -> Result<()> {
    let (workspace, token) = (place.workspace()?, place.home.path().join(http::TOKEN_FILE));
    http::serve(place.clone(), port, |address| {
        let (name, token) = (workspace.name(), token.display());
        Ok(writeln!(
            std::io::stdout(),
            "http://{address}/v1/ serves the memory of {name}. Its bearer token is in {token}."
        )?)
    })
}

impl MemoryCommand {
    pub fn run(self) -> Result<()> {
        let place = &self.place.locate()?;
        let (result, show): (Value, fn(&Value) -> String) = match self.verb {
            Verb::Status => (Operation::Status {}.run(place)?, show::status),
            Verb::Capture { text, file, origin, session, harness, expires_in } => {
                let input = file.map(|file| Input::read(&file)).transpose()?;
                let origin = origin.or_else(|| Some(input.as_ref()?.name.clone()));
                let content = text.or(input.map(Input::into_text)).unwrap_or_default();
                let (session, harness, expires) =
                    (Some(session), Some(harness), expires_in.map(|time| now() + time));
                (
                    Operation::Capture { content, origin, session, harness, expires }.run(place)?,
                    show::captured,
                )
            }
            Verb::Retrieve { query, max_chars, jev, evaluator } => {
                let (memory, query) = (place.open(Access::Existing)?, query.join(" "));
                let pack = match jev {
                    true => judged::retrieve(&memory, &evaluator.client(&place.home)?, &query, max_chars)?,
                    false => memory.retrieve(&query, max_chars)?,
                };
                (json!(pack), show::pack)
            }
            Verb::Enrich { limit, evaluator } => {
                let client = evaluator.client(&place.home)?;
                let done = judged::enrich(&place.open(Access::Existing)?, &client, limit)?;
                (json!({"enriched": done.len(), "refs": done}), show::counts)
            }
            Verb::Hydrate { reference, offset, max_chars, verbatim } => {
                let memory = place.open(Access::Existing)?;
                let page = match verbatim {
                    true => memory.hydrate_verbatim(&reference, offset, max_chars)?,
                    false => memory.hydrate(&reference, offset, max_chars)?,
                };
                if page.has_more && !self.json {
                    eprintln!("It has {} characters; --offset {} goes on.", page.source_characters, page.end);
                }
                (json!(page), show::page)
            }
            Verb::Pin { reference, remove } => {
                (Operation::Pin { ident: reference, enabled: Some(!remove) }.run(place)?, show::pin)
            }
            Verb::Link { source, target, relation, remove } => {
                (Operation::Link { source, target, relation, enabled: Some(!remove) }.run(place)?, show::link)
            }
            Verb::Forget { references, session, harness, older_than, all } => {
                let memory = place.open(Access::Existing)?;
                let before = older_than.map(|time| now() - time);
                let count = match references.is_empty() {
                    true => memory.forget_all(&Selection { session, harness, before, with_pinned: all })?,
                    false => memory.forget(&references)?,
                };
                (json!({"forgotten": count}), show::counts)
            }
            Verb::Import { from } => (
                json!(compat::import_fabric(&from.map_or_else(fabric_home, Ok)?, &place.home)?),
                show::counts,
            ),
            Verb::Serve { port } => return serve(place, port),
        };
        if self.json {
            return Ok(writeln!(std::io::stdout(), "{result}")?);
        }
        show::warnings(&result);
        Ok(std::io::stdout().write_all(show::for_stdout(show(&result)).as_bytes())?)
    }
}
