//! A Codex rollout logs Responses items among other events.

use jev_engine::format::Format;
use jev_engine::json::Fields;

use super::{Entry, Recording};

pub fn read<'a>(rows: &[Fields<'a>]) -> Recording<'a> {
    let mut recording = Recording::in_format(Format::Responses);
    for row in rows {
        let payload = row.get("payload");
        match &*row.string("type") {
            "session_meta" if recording.session.is_none() => {
                recording.session = Some(payload.fields().string("id").into())
            }
            "turn_context" => recording.note_model(payload.fields().get("model")),
            "response_item" if payload.is_object() => recording.current().push(Entry::new(payload.raw())),
            "compacted" => {
                let payload = payload.fields();
                let mut kept: Vec<Entry> = payload
                    .get("replacement_history")
                    .elements()
                    .iter()
                    .map(|item| Entry::new(item.raw()))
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
