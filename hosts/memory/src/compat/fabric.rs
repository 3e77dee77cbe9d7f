//! Reads a jev-context-fabric home.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use jev_engine::base::canonical::sha256;
use rusqlite::Connection;
use serde::Serialize;
use serde_json::Value;
use tempfile::TempDir;

use crate::store::database::private_folder;
use crate::{Access, Capture, Error, Lifetime, Memory, QUESTION_VERSION, Result, Workspace};

const DATABASE: &str = "memory.sqlite3";

/// A copy of the fabric's database. Even reading the original would write beside it.
pub struct Fabric {
    connection: Connection,
    applies_views: bool,
    _copy: TempDir,
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub workspaces: usize,
    pub sources: usize,
    pub duplicates: usize,
    pub pins: usize,
    pub links: usize,
    pub features: usize,
    /// Messages that stay left out of their sessions.
    pub approved_messages: usize,
    pub warnings: Vec<String>,
}

/// The messages that the user approved leaving out of one session.
pub struct View {
    pub session: String,
    pub harness: String,
    /// The session's latest snapshot, as JSON.
    pub messages: String,
    /// The fabric's keys of the messages.
    pub excluded: Vec<String>,
}

impl Fabric {
    /// The copy is made in `home`, which is private.
    pub fn open(fabric_home: &Path, home: &Path) -> Result<Fabric> {
        let original = fabric_home.join(DATABASE);
        if !original.is_file() {
            return Err(Error::file(&original, "there is no such file; give jev-context-fabric's home"));
        }
        private_folder(home)?;
        let copy = TempDir::new_in(home).map_err(|error| Error::file(home, error.kind()))?;
        for name in [DATABASE, &format!("{DATABASE}-wal")] {
            let (from, to) = (fabric_home.join(name), copy.path().join(name));
            if from.exists() {
                std::fs::copy(&from, to).map_err(|error| Error::file(&from, error.kind()))?;
            }
        }
        let connection = Connection::open(copy.path().join(DATABASE))?;
        connection
            .prepare("SELECT safe_content FROM sources, views, links, pins, features, snapshots")
            .map_err(|_| Error::file(&original, "it is damaged, or no database of jev-context-fabric"))?;
        let config_file = fabric_home.join("config.json");
        let config = std::fs::read_to_string(&config_file).unwrap_or_else(|_| "{}".into());
        let config: Value = serde_json::from_str(config.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::file(&config_file, error))?;
        Ok(Fabric { connection, applies_views: config["native_prune_enabled"] == true, _copy: copy })
    }

    fn rows<T>(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
    {
        crate::store::database::rows(&self.connection, sql, parameters)
    }

    /// Those that the fabric applies.
    pub fn views(&self) -> Result<Vec<View>> {
        let rows: Vec<(String, String, String, String)> = self.rows(
            "SELECT session, harness, messages, excluded FROM views JOIN snapshots USING (workspace, session, harness)
             WHERE ?",
            [self.applies_views],
        )?;
        let view = |(session, harness, messages, excluded): (_, _, _, String)| View {
            session,
            harness,
            messages,
            excluded: serde_json::from_str(&excluded).unwrap_or_default(),
        };
        Ok(rows.into_iter().map(view).collect())
    }

    /// Copies every workspace into `home`. Doing so again adds only what is new.
    pub fn import(&self, home: &Path, redact: &dyn Fn(&mut Capture) -> Result<()>) -> Result<Imported> {
        let mut workspaces = BTreeMap::<Workspace, Vec<String>>::new();
        for (recorded,) in self.rows::<(String,)>("SELECT DISTINCT workspace FROM sources", [])? {
            workspaces.entry(Workspace::recorded(&recorded)).or_default().push(recorded);
        }
        let mut imported = Imported { workspaces: workspaces.len(), ..Imported::default() };
        for (workspace, folders) in workspaces {
            let memory = Memory::open(home, &workspace, Access::Create)?;
            for folder in folders {
                let references = self.copy_sources(&folder, &memory, redact, &mut imported)?;
                memory.write(|| self.copy_marks(&folder, &memory, &references, &mut imported))?;
            }
        }
        Ok(imported)
    }

    /// Returns each source's new ref by its old id.
    fn copy_sources(
        &self,
        folder: &str,
        memory: &Memory,
        redact: &dyn Fn(&mut Capture) -> Result<()>,
        imported: &mut Imported,
    ) -> Result<HashMap<String, String>> {
        let mut references = HashMap::new();
        for (id,) in
            self.rows::<(String,)>("SELECT id FROM sources WHERE workspace = ? ORDER BY created", [folder])?
        {
            let sql = "SELECT session, harness, origin, content, sha256, created FROM sources WHERE id = ?";
            let (session, harness, origin, content, hash, seconds): (_, _, _, String, String, f64) =
                self.rows(sql, [&id])?.remove(0);
            let (lifetime, created) = (Lifetime::Permanent, (seconds * 1000.0) as i64);
            let mut capture = Capture { content, origin, session, harness, lifetime, created };
            let problem = match capture.check() {
                _ if sha256(&capture.content) != hash => Some("it does not match its hash".into()),
                checked => checked.err().map(|error| error.to_string()),
            };
            if let Some(problem) = problem {
                imported.warnings.push(format!("{id:.20} is left out: {problem}"));
                continue;
            }
            redact(&mut capture)?;
            let captured = memory.capture(&capture)?;
            *if captured.duplicate { &mut imported.duplicates } else { &mut imported.sources } += 1;
            references.insert(id, captured.reference);
        }
        Ok(references)
    }

    /// Pins, links and features.
    fn copy_marks(
        &self,
        folder: &str,
        memory: &Memory,
        references: &HashMap<String, String>,
        imported: &mut Imported,
    ) -> Result<()> {
        let pins: Vec<(String,)> = self.rows("SELECT source_id FROM pins WHERE workspace = ?", [folder])?;
        for reference in pins.iter().filter_map(|(id,)| references.get(id)) {
            memory.pin(reference, true)?;
            imported.pins += 1;
        }
        let links: Vec<(String, String, String)> = self.rows(
            "SELECT source, relation, target FROM links WHERE workspace = ? AND source != target",
            [folder],
        )?;
        for (source, relation, target) in links {
            if let (Some(source), Some(target)) = (references.get(&source), references.get(&target)) {
                memory.link(source, &relation, target, true)?;
                imported.links += 1;
            }
        }
        let features: Vec<(String, String, String)> = self.rows(
            "SELECT id, sha256, data FROM features JOIN sources ON id = source_id WHERE workspace = ?",
            [folder],
        )?;
        for (id, hash, data) in features {
            let feature = serde_json::from_str::<Value>(&data).unwrap_or_default();
            let is_current =
                feature["question_version"] == QUESTION_VERSION && feature["source_sha256"] == hash;
            if let Some(reference) = references.get(&id).filter(|_| is_current) {
                memory.set_feature(reference, &feature)?;
                imported.features += 1;
            }
        }
        Ok(())
    }
}
