//! Points one run of a program at a proxy, and writes nothing to its files.

pub mod child;
pub mod launch;
pub mod summary;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use jev_engine::bus::Bus;
use jev_engine::bus::last_run::{LastRun, wrap_of};
use jev_engine::store::Store;
use jev_proxy::control::Status;
use jev_proxy::front::{Upstreams, route_url};
use url::Url;

use crate::harness::{Harness, Places};
use crate::proxied::layers::{Layers, VARIABLES};
use crate::proxied::transcripts::{self, Transcript};
use crate::proxied::{Resumed, Start, loopback_exemption, other};
use crate::service::Service;
use crate::wanted::recall_words;
use launch::Launch;

/// Tells an installed hook that this run does not need the installed proxy.
pub const MARK: &str = "JEV_WASM_WRAPPED";
/// The conversations that were given recall, since not every transcript lists its tools.
const WITH_RECALL: &str = "install/with-recall";

/// The proxy that this run gets.
pub struct OwnProxy<'a> {
    pub port: u16,
    /// It outranks the user's base URLs.
    pub upstream: Option<&'a Url>,
    pub cuts: bool,
    /// This command.
    pub program: &'a Path,
}

pub struct Wrapped<'a> {
    places: &'a Places,
    program: &'a OsStr,
    pub harness: Option<Harness>,
    project: PathBuf,
    pub launch: Launch,
    pub routes: Upstreams,
    has_recall: bool,
}

impl<'a> Wrapped<'a> {
    /// As yet without a proxy.
    pub fn new(places: &'a Places, program: &'a OsStr, arguments: &[OsString]) -> Wrapped<'a> {
        let is_it =
            |harness: &Harness| harness.facts().program.map(OsStr::new) == Path::new(program).file_stem();
        let harness = Harness::value_variants()
            .iter()
            .copied()
            .filter(|harness| harness.proxied().is_some())
            .find(is_it);
        let (project, launch) = (std::env::current_dir().unwrap_or_default(), Launch::new(arguments));
        Wrapped { places, program, harness, project, launch, routes: Upstreams::new(), has_recall: false }
    }

    /// After a failure the program runs as it would have without us.
    pub fn point(&mut self, proxy: &OwnProxy) -> Result<()> {
        let (places, mut launch, words) =
            (self.places, Launch::new(&self.launch.arguments), self.launch.words());
        let (proxied, root) = (self.harness.and_then(Harness::proxied), self.root()?);
        let start = Start { places, root: &root, project: Some(&self.project), arguments: &words };
        let mut layers = Layers::default();
        let base_urls = match proxied {
            Some(proxied) => {
                layers = proxied.layers(&start)?;
                proxied.base_urls(&start, &layers)?
            }
            None => {
                layers.add_shell(places);
                other::base_urls()
            }
        };
        let known =
            Service::load(&places.home).ok().flatten().map(|service| service.routes).unwrap_or_default();
        let (mut routes, mut settings) = (Upstreams::new(), Vec::new());
        for base_url in base_urls {
            base_url.refuse_managed(&layers)?;
            if proxy.upstream.is_none()
                && !proxied.is_some_and(|proxied| proxied.follows_project(&start, &layers))
            {
                base_url.refuse_projects(&layers)?;
            }
            let own =
                if proxy.upstream.is_none() { base_url.upstream(&layers, places, &known)? } else { None };
            let name = format!("{}-{}", self.harness.map_or("program", Harness::name), routes.len() + 1);
            settings
                .push((base_url.keys.clone(), base_url.address(&route_url(proxy.port, &name), own.as_ref())));
            routes.insert(name, proxy.upstream.or(own.as_ref()).map(Url::to_string));
        }
        for (name, hosts) in loopback_exemption(&layers)? {
            settings.push((vec![VARIABLES.into(), name.into()], hosts));
        }
        if let Some(harness) = self.harness {
            // Without the mark, `doctor` only takes the harness for one that is not set up.
            let _ =
                LastRun::renew(&mut None, &places.home, &wrap_of(harness.name()), (jev_native::now(), &[]));
        }
        let mut has_recall = false;
        match proxied {
            Some(proxied) => {
                has_recall = self.gets_recall(proxied.resumed(&words), proxy.cuts);
                if proxy.cuts && !has_recall && proxied.server(&layers).is_none() {
                    let note = "This conversation began without jev_recall and keeps its tools, so nothing is cut in it.";
                    launch.notes.push(note.into());
                }
                let server = recall_words(proxy.program, &places.home);
                proxied.launch(&mut launch, &layers, &settings, has_recall.then_some(&server))?;
            }
            None => launch.set_variables(&settings),
        }
        launch.set_variable(MARK, "1");
        (self.launch, self.routes, self.has_recall) = (launch, routes, has_recall);
        Ok(())
    }

    fn root(&self) -> Result<PathBuf> {
        self.places.root(self.harness.unwrap_or(Harness::Generic))
    }

    fn transcripts(&self) -> Vec<Transcript> {
        let found = self.harness.zip(self.root().ok());
        found.map(|(harness, root)| transcripts::list(harness, &root)).unwrap_or_default()
    }

    /// Those of this project that were written to since then.
    fn transcripts_since(&self, time: u64) -> Vec<Transcript> {
        let recent = self.transcripts().into_iter().take_while(|transcript| transcript.modified >= time);
        recent.filter(|transcript| transcript.began_in(&self.project)).collect()
    }

    fn marked(&self) -> String {
        String::from_utf8_lossy(&self.places.home.read(WITH_RECALL, 0).unwrap_or_default()).into()
    }

    /// Other tools would lose a conversation its cache, or its way back to what was cut.
    fn gets_recall(&self, resumed: Option<Resumed>, cuts: bool) -> bool {
        let Some(resumed) = resumed else { return cuts };
        let (all, marked) = (self.transcripts(), self.marked());
        let had_it =
            |found: &Transcript| marked.lines().any(|name| name == found.name()) || found.names_recall();
        let newest = || all.iter().find(|transcript| transcript.began_in(&self.project));
        match resumed {
            Resumed::Newest => newest().map_or(cuts, had_it),
            Resumed::Named(id) => {
                match all.iter().find(|found| id.len() == 36 && found.name().ends_with(&id)) {
                    Some(found) => had_it(found),
                    None => cuts || newest().is_some_and(had_it),
                }
            }
        }
    }

    /// The line that the user gets at the end.
    pub fn summary(&self, proxy: &Status, bus: Bus) -> String {
        let transcripts = self.transcripts_since(proxy.started).into_iter().map(|transcript| transcript.path);
        let next = (proxy.total.requests > 0)
            .then(|| summary::next_profile(bus, transcripts.collect(), proxy.started));
        [summary::saving(&self.places.home, proxy)]
            .into_iter()
            .chain(next.flatten())
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn run(&self) -> Result<ExitStatus> {
        // On Windows this also finds the `.cmd` files that npm makes.
        let path = which::which(self.program).map_or_else(|_| self.program.into(), PathBuf::into_os_string);
        let (mut command, start) = (Command::new(path), jev_native::now());
        command.args(&self.launch.arguments).envs(self.launch.variables.iter().cloned());
        let status = child::run(&mut command).map_err(|error| {
            anyhow!("cannot run {} ({}); check that it is on the PATH", self.program.display(), error.kind())
        })?;
        if self.has_recall {
            let (marked, used) = (self.marked(), self.transcripts_since(start));
            for name in used.iter().map(Transcript::name).filter(|name| !marked.contains(name)) {
                // Most transcripts tell it themselves.
                let _ = self.places.home.append(WITH_RECALL, format!("{name}\n").as_bytes());
            }
        }
        Ok(status)
    }
}
