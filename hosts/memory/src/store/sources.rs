//! Stores sources, and reads them back checked against their ids.

use jev_engine::base::canonical::sha256;
use jev_engine::base::secrets::mask;
use rusqlite::params;
use serde::Serialize;
use serde_json::json;

use crate::error::within;
use crate::search::pack::OPENING_TAG;
use crate::search::passages::passages;
use crate::search::terms::{Lexicon, words};
use crate::{Error, Memory, Result};

/// In characters.
pub const CONTENT_LIMIT: usize = 2_000_000;
const LABEL_LIMIT: usize = 500;
const PAGE_LIMIT: usize = 100_000;
pub(crate) const REF_DIGITS: usize = 16;

pub(crate) const PROMPT_ORIGIN: &str = "user prompt";

pub const RELATIONS: [&str; 6] =
    ["supports", "contradicts", "supersedes", "attempted_to_fix", "resulted_in", "depends_on"];

/// No pinned source expires.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Permanent,
    /// As long as the settings keep what hooks captured. Nobody chose to store it, so only masked text is kept.
    Automatic,
    /// Unix milliseconds.
    Until(i64),
}

#[derive(Debug, Clone)]
pub struct Capture {
    pub content: String,
    pub origin: String,
    pub session: String,
    pub harness: String,
    pub lifetime: Lifetime,
    /// Unix milliseconds.
    pub created: i64,
}

impl Capture {
    pub fn check(&self) -> Result<()> {
        if self.content.trim().is_empty() {
            return Err(Error::Input("the content is blank; give some text".into()));
        }
        within("the content's length", self.content.chars().count(), 1..=CONTENT_LIMIT)?;
        for (name, label) in
            [("origin", &self.origin), ("session", &self.session), ("harness", &self.harness)]
        {
            within(&format!("the {name}'s length"), label.chars().count(), 1..=LABEL_LIMIT)?;
        }
        Ok(())
    }
}

#[derive(Debug, Serialize)]
pub struct Captured {
    #[serde(rename = "ref")]
    pub reference: String,
    pub sha256: String,
    pub characters: usize,
    pub duplicate: bool,
}

pub struct Source {
    pub reference: String,
    pub origin: String,
    pub harness: String,
    /// Of the original.
    pub sha256: String,
    /// Masked.
    pub text: String,
    pub(super) session: String,
    pub(super) original: Option<String>,
}

/// Offsets count characters.
#[derive(Debug, Serialize)]
pub struct Page {
    #[serde(rename = "ref")]
    pub reference: String,
    pub text: String,
    pub offset: usize,
    pub end: usize,
    pub has_more: bool,
    pub source_characters: usize,
    pub origin: String,
    pub raw_sha256: String,
    pub redacted: bool,
    pub integrity_verified: bool,
}

impl Memory {
    /// The start of jev-context-fabric's id for the same source.
    pub(super) fn reference(
        &self,
        session: &str,
        harness: &str,
        origin: &str,
        content_sha256: &str,
    ) -> String {
        let identity = json!([self.workspace.name(), session, harness, origin, content_sha256]);
        format!("src_{}", &sha256(identity.to_string())[..REF_DIGITS])
    }

    /// Capturing the same source again only lets it live longer.
    pub fn capture(&self, capture: &Capture) -> Result<Captured> {
        capture.check()?;
        let Capture { content, lifetime, created, .. } = capture;
        let [session, harness, origin] =
            [&capture.session, &capture.harness, &capture.origin].map(|label| mask(label));
        let (masked, automatic) = (mask(content), *lifetime == Lifetime::Automatic);
        let content = if automatic { &masked } else { content };
        let (content_sha256, characters) = (sha256(content), content.chars().count());
        let reference = self.reference(&session, &harness, &origin, &content_sha256);
        let expires = if let Lifetime::Until(time) = *lifetime { Some(time) } else { None };
        let indexed = index(&masked, &origin);

        let duplicate = self.write(|| {
            let renewed = self.execute(
                "UPDATE sources SET created = max(created, ?), automatic = automatic AND ?, expires = max(expires, ?)
                 WHERE ref = ?",
                params![created, automatic, expires, reference],
            )?;
            if renewed > 0 {
                return Ok(true);
            }
            self.execute(
                "INSERT INTO sources (ref, seal, session, harness, origin, masked_sha256, characters, created, automatic, expires)
                 VALUES (?1, ?1, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![reference, session, harness, origin, sha256(&masked), characters as i64, created, automatic, expires],
            )?;
            let original = Some(content.as_str()).filter(|&content| content != masked);
            self.insert_text(self.connection.last_insert_rowid(), &indexed, original)?;
            Ok(false)
        })?;
        Ok(Captured { reference, sha256: content_sha256, characters, duplicate })
    }

    pub(super) fn insert_text(&self, id: i64, indexed: &[Passage], original: Option<&str>) -> Result<()> {
        if let Some(original) = original {
            self.execute("INSERT INTO originals VALUES (?, ?)", params![id, original])?;
        }
        for (start, text, terms) in indexed {
            self.execute(
                "INSERT INTO passages (source, start, text) VALUES (?, ?, ?)",
                params![id, start, text],
            )?;
            let passage = self.connection.last_insert_rowid();
            self.execute("INSERT INTO words (rowid, terms) VALUES (?, ?)", params![passage, terms])?;
        }
        Ok(())
    }

    /// As it is stored, unchecked.
    pub(super) fn masked_text(&self, id: i64) -> Result<String> {
        Ok(self.column::<String>("SELECT text FROM passages WHERE source = ? ORDER BY id", [id])?.concat())
    }

    /// Takes jev-context-fabric's long ids too.
    pub(crate) fn find(&self, reference: &str) -> Result<(i64, String)> {
        let is_id = |digits: &&str| {
            [REF_DIGITS, 64].contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let digits = reference.trim().strip_prefix("src_").filter(is_id).ok_or_else(|| {
            Error::Input("that is no source's ref; give one such as src_3fa94c01d2b7e658".into())
        })?;
        let short = format!("src_{}", digits[..REF_DIGITS].to_ascii_lowercase());
        match self.column("SELECT id FROM sources WHERE ref = ?", [&short])?.pop() {
            Some(id) => Ok((id, short)),
            None => Err(Error::Missing(short)),
        }
    }

    pub fn source(&self, reference: &str) -> Result<Source> {
        self.read(|| {
            let (id, reference) = self.find(reference)?;
            let sql = "SELECT session, harness, origin, masked_sha256, coalesce(seal, ref), originals.text
                       FROM sources LEFT JOIN originals ON source = id WHERE id = ?";
            let (session, harness, origin, masked_sha256, seal, original) =
                self.rows::<(String, String, String, String, String, Option<String>)>(sql, [id])?.remove(0);
            let text = self.masked_text(id)?;
            let text_sha256 = sha256(&text);
            let content_sha256 = original.as_ref().map_or_else(|| text_sha256.clone(), sha256);
            if text_sha256 != masked_sha256
                || self.reference(&session, &harness, &origin, &content_sha256) != seal
            {
                return Err(Error::Damaged(reference));
            }
            Ok(Source { reference, origin, harness, sha256: content_sha256, text, session, original })
        })
    }

    pub fn hydrate(&self, reference: &str, offset: usize, max_chars: usize) -> Result<Page> {
        page(self.source(reference)?, offset, max_chars)
    }

    /// With credentials. It is for the person at the command line, never for a model.
    pub fn hydrate_verbatim(&self, reference: &str, offset: usize, max_chars: usize) -> Result<Page> {
        let mut source = self.source(reference)?;
        source.text = source.original.take().unwrap_or(source.text);
        Ok(Page { redacted: false, ..page(source, offset, max_chars)? })
    }

    /// Returns the ref in its short form.
    pub fn pin(&self, reference: &str, enabled: bool) -> Result<String> {
        self.write(|| {
            let (id, reference) = self.find(reference)?;
            self.execute("UPDATE sources SET pinned = ? WHERE id = ?", params![enabled, id])?;
            Ok(reference)
        })
    }

    /// Reads as a sentence: `source` supersedes `target`. Returns both refs in their short form.
    pub fn link(&self, source: &str, relation: &str, target: &str, enabled: bool) -> Result<[String; 2]> {
        if !RELATIONS.contains(&relation) {
            return Err(Error::Input(format!("the relation must be one of {}", RELATIONS.join(", "))));
        }
        self.write(|| {
            let (source, target) = (self.find(source)?, self.find(target)?);
            if source == target {
                return Err(Error::Input("a source cannot be linked to itself".into()));
            }
            let sql = match enabled {
                true => "INSERT OR IGNORE INTO links VALUES (?, ?, ?)",
                false => "DELETE FROM links WHERE source = ? AND relation = ? AND target = ?",
            };
            self.execute(sql, params![source.0, relation, target.0])?;
            Ok([source.1, target.1])
        })
    }
}

/// Its start, text and terms.
type Passage<'a> = (i64, &'a str, String);

/// The first passage is also found by the origin.
pub(super) fn index<'a>(text: &'a str, origin: &str) -> Vec<Passage<'a>> {
    let (mut lexicon, is_pack) = (Lexicon::new(|terms| terms.join(" ")), text.contains(OPENING_TAG));
    let describe = |range: std::ops::Range<usize>| {
        let (passage, mut terms) = (&text[range.clone()], String::new());
        for part in [if range.start == 0 { origin } else { "" }, passage].into_iter().filter(|_| !is_pack) {
            lexicon.visit(words(part), |joined: &String| terms.extend([joined, " "]));
        }
        (range.start as i64, passage, terms)
    };
    passages(text).into_iter().map(describe).collect()
}

fn page(source: Source, offset: usize, max_chars: usize) -> Result<Page> {
    let source_characters = source.text.chars().count();
    within("max_chars", max_chars, 1..=PAGE_LIMIT)?;
    within("offset", offset, 0..=source_characters)?;
    let end = source_characters.min(offset + max_chars);
    Ok(Page {
        reference: source.reference,
        text: source.text.chars().skip(offset).take(max_chars).collect(),
        offset,
        end,
        has_more: end < source_characters,
        source_characters,
        origin: source.origin,
        raw_sha256: source.sha256,
        redacted: true,
        integrity_verified: true,
    })
}
