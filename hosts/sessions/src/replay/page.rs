//! The replay as one page that needs no script and no network. The template escapes all text.

use std::path::Path;

use askama::Template;
use jev_engine::base::words::size;
use jev_engine::turn::conversation::Conversation;

use super::report::{Report, SessionReport};
use super::{Break, Point, Replay};

/// The plot's area, in the chart's own units.
const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 200.0;

#[derive(Default)]
pub struct Page {
    sessions: Vec<Session>,
}

struct Session {
    report: SessionReport,
    chart: Chart,
    edits: Vec<EditedItem>,
}

struct Chart {
    /// SVG point lists.
    plain: String,
    pruned: String,
    /// Each gridline's height and label.
    grid: Vec<(f64, String)>,
    /// Each cache break's place, class and label.
    breaks: Vec<(f64, &'static str, String)>,
}

struct EditedItem {
    title: String,
    stages: String,
    sizes: String,
    pieces: Vec<Piece>,
}

/// Kept text, then a gap's text and the note in its place.
struct Piece {
    kept: String,
    hidden: String,
    note: String,
}

#[derive(Template)]
#[template(path = "replay.html")]
struct Document<'a> {
    report: &'a Report,
    total: SessionReport,
    sessions: &'a [Session],
}

impl Page {
    pub fn add(&mut self, report: &SessionReport, replay: &Replay) {
        let edits = replay
            .endings
            .iter()
            .flat_map(|ending| (0..ending.outline().len()).filter_map(|item| edited_item(ending, item)));
        self.sessions.push(Session {
            report: report.clone(),
            chart: chart(&replay.points),
            edits: edits.collect(),
        });
    }

    /// The page holds transcript text, so only its owner may read it.
    pub fn write(&self, report: &Report, path: &Path) -> anyhow::Result<()> {
        let html = Document { report, total: report.total(), sessions: &self.sessions }.render()?;
        Ok(jev_native::save(path, html.as_bytes())?)
    }
}

fn chart(points: &[Point]) -> Chart {
    let most = points.iter().map(|point| point.plain.tokens.max(point.pruned.tokens)).fold(1000.0, f64::max);
    let decade = 10f64.powf((most / 4.0).log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0]
        .map(|factor| factor * decade)
        .into_iter()
        .find(|step| most / step <= 4.0)
        .unwrap_or(most);
    let steps = (most / step).ceil();
    let x = |at: usize| (WIDTH * at as f64 / (points.len() - 1).max(1) as f64 * 10.0).round() / 10.0;
    let y = |tokens: f64| (HEIGHT * (1.0 - tokens / (steps * step))).round();
    let line = |tokens: fn(&Point) -> f64| {
        points.iter().enumerate().map(|(at, point)| format!("{},{} ", x(at), y(tokens(point)))).collect()
    };
    let mark = |(at, point): (usize, &Point)| {
        let (class, cause) = match point.cache_break? {
            Break::Cold => ("cold", "the cache was cold"),
            Break::Rewrite => ("rewrite", "jev-wasm rewrote old text"),
        };
        Some((x(at), class, format!("Request {}: {cause}", at + 1)))
    };
    Chart {
        plain: line(|point| point.plain.tokens),
        pruned: line(|point| point.pruned.tokens),
        grid: (0..=steps as u32)
            .map(|number| f64::from(number) * step)
            .map(|tokens| (y(tokens), format!("{}k", tokens / 1000.0)))
            .collect(),
        breaks: points.iter().enumerate().filter_map(mark).collect(),
    }
}

fn edited_item(conversation: &Conversation, item: u32) -> Option<EditedItem> {
    let (outline, mut at) = (conversation.outline(), 0);
    let (text, mut pieces, mut stages) = (outline.text(item), Vec::new(), Vec::new());
    for gap in conversation.gaps(item) {
        pieces.push(Piece {
            kept: text[at..gap.at.start as usize].into(),
            hidden: text[gap.at.range()].into(),
            note: gap.note.into(),
        });
        stages.extend((!stages.contains(&gap.stage)).then_some(gap.stage));
        at = gap.at.end as usize;
    }
    if pieces.is_empty() {
        return None;
    }
    pieces.push(Piece { kept: text[at..].into(), hidden: String::new(), note: String::new() });
    let after: usize = pieces.iter().map(|piece| piece.kept.len() + piece.note.len()).sum();
    let what = outline
        .call_of(item)
        .map_or("prose".into(), |call| format!("{} {}", call.tool, call.paths.join(" ")));
    Some(EditedItem {
        title: format!("Message {}: {what}", outline.message_of(item) + 1),
        stages: stages.join(", "),
        sizes: format!("{} → {}", size(text.len() as i64), size(after as i64)),
        pieces,
    })
}
