//! A Codex rollout logs Responses items among other events.

use jev_engine::base::json::Fields;
use jev_engine::outline::format::Format;

use super::{Entry, Recording, Usage};

pub fn read<'a>(rows: &[Fields<'a>]) -> Recording<'a> {
    let mut recording = Recording::in_format(Format::Responses);
    for row in rows {
        let payload = row.get("payload");
        match &*row.string("type") {
            "session_meta" if recording.session.is_none() => {
                recording.session = Some(payload.fields().string("id").into())
            }
            "turn_context" => recording.note_model(payload.fields().get("model")),
            "response_item" if payload.is_object() => {
                recording.current().push(Entry::new(payload.raw()).made(row.get("timestamp"), None))
            }
            "event_msg" => {
                let counts = payload.fields().object("info").object("last_token_usage");
                let usage =
                    counts.get("input_tokens").number().zip(counts.get("cached_input_tokens").number());
                if let Some(last) = recording.current().last_mut() {
                    last.usage = last.usage.or(usage.map(|(input, cached)| Usage { input, cached }));
                }
            }
            "compacted" => {
                let payload = payload.fields();
                let mut kept: Vec<Entry> = payload
                    .get("replacement_history")
                    .elements()
                    .iter()
                    .map(|item| Entry::new(item.raw()).carried())
                    .collect();
                if kept.is_empty() {
                    kept.push(Entry::new(format!(
                        "{{\"type\":\"message\",\"role\":\"user\",\"content\":{}}}",
                        payload.get("message").raw()
                    )));
                }
                recording.histories.push(kept);
            }
            _ => {}
        }
    }
    recording
}
