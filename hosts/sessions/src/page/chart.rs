//! One session on the page: the size of each request, and the edits.

use jev_engine::base::words::size;
use jev_engine::provider::usage::Usage;
use jev_engine::turn::conversation::Conversation;

use crate::replay::needs::Miss;

/// Of the text that one history's edits may bring to the page. The largest savings come first.
const EDITED_BYTES_SHOWN: usize = 200_000;

/// One request.
#[derive(Clone, Copy)]
pub struct Point {
    plain: u64,
    pruned: u64,
    is_cold: bool,
    is_rewrite: bool,
}

impl Point {
    pub fn new(plain: &Usage, pruned: &Usage, is_rewrite: bool) -> Point {
        let is_cold = 2 * plain.cache_read < plain.input;
        Point { plain: plain.input, pruned: pruned.input, is_cold, is_rewrite: is_rewrite && !is_cold }
    }
}

#[derive(Clone, Default)]
pub struct Detail {
    points: Vec<Point>,
    pub(super) edit_count: usize,
    pub(super) edits: Vec<EditedItem>,
    pub(super) misses: Vec<Miss>,
}

#[derive(Clone)]
pub(super) struct EditedItem {
    pub title: String,
    pub facts: String,
    pub pieces: Vec<Piece>,
}

/// Kept text, then a gap's text and the note in its place.
#[derive(Clone)]
pub(super) struct Piece {
    pub kept: String,
    pub hidden: String,
    pub note: String,
}

impl Detail {
    pub fn new(points: Vec<Point>) -> Detail {
        Detail { points, ..Detail::default() }
    }

    pub fn with_edits(self, conversation: &Conversation, misses: Vec<Miss>) -> Detail {
        let outline = conversation.outline();
        let saving = |item| {
            conversation
                .gaps(item)
                .map(|gap| gap.at.range().len() as i64 - gap.note.len() as i64)
                .sum::<i64>()
        };
        let mut items =
            Vec::from_iter((0..outline.len()).filter(|&item| conversation.gaps(item).next().is_some()));
        items.sort_by_cached_key(|&item| -saving(item));
        let (edit_count, mut shown) = (items.len(), 0);
        let fits = |&item: &u32| {
            shown += outline.text(item).len();
            shown - outline.text(item).len() < EDITED_BYTES_SHOWN
        };
        let edits = items
            .into_iter()
            .take_while(fits)
            .map(|item| edited_item(conversation, item, saving(item)))
            .collect();
        Detail { edit_count, edits, misses, ..self }
    }

    pub fn joined<'a>(parts: impl Iterator<Item = &'a Detail>) -> Detail {
        let mut whole = Detail::default();
        for part in parts.cloned() {
            whole.points.extend(part.points);
            whole.edit_count += part.edit_count;
            whole.edits.extend(part.edits);
            whole.misses.extend(part.misses);
        }
        whole
    }
}

/// Its coordinates are percentages, so that the page can stretch it and keep its text as it is.
pub struct Chart {
    pub(super) title: String,
    pub(super) facts: String,
    pub(super) result: String,
    pub(super) requests: usize,
    /// SVG point lists.
    pub(super) plain: String,
    pub(super) pruned: String,
    /// Each gridline's height and label.
    pub(super) grid: Vec<(f64, String)>,
    /// Each cache break's place, class and label.
    pub(super) breaks: Vec<(f64, &'static str, String)>,
    pub(super) detail: Detail,
}

impl Chart {
    pub fn new(title: String, facts: &[&str], result: String, detail: Detail) -> Chart {
        let points = &detail.points;
        let most = points.iter().map(|point| point.plain.max(point.pruned)).fold(4000, u64::max) as f64;
        let decade = 10f64.powf((most / 4.0).log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|factor| factor * decade)
            .into_iter()
            .find(|step| most / step <= 5.0)
            .unwrap_or(most);
        let steps = (most / step).ceil();
        let x =
            |at: usize| (10_000.0 * at as f64 / points.len().saturating_sub(1).max(1) as f64).round() / 100.0;
        let y = |tokens: f64| (1000.0 * (1.0 - tokens / (steps * step))).round() / 10.0;
        let line = |tokens: fn(&Point) -> u64| {
            points
                .iter()
                .enumerate()
                .map(|(at, point)| format!("{},{} ", x(at), y(tokens(point) as f64)))
                .collect()
        };
        let mark = |(at, point): (usize, &Point)| {
            let rewrite = point.is_rewrite.then_some(("rewrite", "jev-wasm rewrote old text"));
            let (class, cause) = rewrite.or(point.is_cold.then_some(("cold", "the cache was cold")))?;
            Some((x(at), class, format!("Request {}: {cause}", at + 1)))
        };
        let gridline =
            |number: u32| (y(f64::from(number) * step), format!("{}k", f64::from(number) * step / 1000.0));
        Chart {
            title,
            facts: Vec::from_iter(facts.iter().copied().filter(|fact| !fact.is_empty())).join(" · "),
            result,
            requests: points.len(),
            plain: line(|point| point.plain),
            pruned: line(|point| point.pruned),
            grid: (0..=steps as u32).map(gridline).collect(),
            breaks: points.iter().enumerate().skip(1).filter_map(mark).collect(),
            detail,
        }
    }
}

fn edited_item(conversation: &Conversation, item: u32, saving: i64) -> EditedItem {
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
    pieces.push(Piece { kept: text[at..].into(), hidden: String::new(), note: String::new() });
    let what = outline
        .call_of(item)
        .map_or("prose".into(), |call| format!("{} {}", call.tool, call.paths.join(" ")));
    EditedItem {
        title: format!("Message {}: {what}", outline.message_of(item) + 1),
        facts: format!(
            "{}, {} → {}",
            stages.join(", "),
            size(text.len() as i64),
            size(text.len() as i64 - saving)
        ),
        pieces,
    }
}
