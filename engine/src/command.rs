//! What a harness's user and model can ask of the bus: `/prune` and `jev_recall`.

use crate::Error;
use crate::bus::Bus;
use crate::config::{Config, Profile};
use crate::conversation::Conversation;
use crate::outcome::{size, tame};
use crate::recall::Query;
use crate::setup::Options;

const USAGE: &str = "/prune shows what is saved. /prune lossless, balanced or lean sets the profile. /prune off and /prune on switch new edits.";

impl<Mirror: Default> Bus<Mirror> {
    /// Answers `/prune` with text for the user.
    pub fn command(&self, conversation: Option<&mut Conversation>, arguments: &str) -> String {
        let arguments = arguments.to_ascii_lowercase();
        let set = |changes: &[(&str, toml_edit::Value)], reply: String| {
            Config::store(self.home(), changes).map(|()| reply)
        };
        let reply = match arguments.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["status"] => self.status(conversation),
            ["on"] => set(&[("enabled", true.into())], "jev-wasm is on.".into()),
            ["off"] => set(&[("enabled", false.into())], "jev-wasm is off: it makes no new edits. What was sent shortened stays so, to keep the cache.".into()),
            ["profile", name] => name.parse().and_then(|profile| self.choose(profile)),
            [name] if let Ok(profile) = name.parse() => self.choose(profile),
            _ => Ok(USAGE.into()),
        };
        reply.unwrap_or_else(|error| format!("jev-wasm: {error}"))
    }

    fn choose(&self, profile: Profile) -> Result<String, Error> {
        Config::store(self.home(), &[("profile", profile.name().into()), ("enabled", true.into())])?;
        Ok(format!("jev-wasm is on, with the profile {}, from the next request.", profile.name()))
    }

    fn status(&self, conversation: Option<&mut Conversation>) -> Result<String, Error> {
        let setup = self.setup();
        let state = if setup.config.enabled { "on" } else { "off" };
        let mut lines = vec![format!("jev-wasm is {state}, with the profile {}.", setup.profile.name())];
        lines.extend(setup.problems.iter().map(|problem| format!("Problem: {problem}")));
        let Some(conversation) = conversation.filter(|conversation| !conversation.outline().is_empty())
        else {
            lines.extend(["No request of this conversation has been seen yet.".into(), USAGE.into()]);
            return Ok(lines.join("\n"));
        };

        let stats = conversation.stats();
        lines.push(format!("This conversation: {stats}."));
        let (mut imagined, possible) = self.imagine(conversation, self.options())?;
        let goal = imagined.goal().to_owned();
        let plans = imagined.plan(&goal).unwrap_or_default();
        for name in setup.chain.iter().map(|link| link.stage.name()) {
            let saved = stats.saved.get(name).copied().unwrap_or(0);
            let more = (possible.stats.saved.get(name).copied().unwrap_or(0) - saved).max(0);
            let mut line = format!("  {name}: saved {}, could save {} more", size(saved), size(more));
            let planned: i64 = plans
                .iter()
                .filter(|plan| plan.stage == name)
                .flat_map(|plan| &plan.edits)
                .map(|edit| edit.bytes)
                .sum();
            if planned > 0 {
                line += &format!(", and {} with approval", size(planned));
            }
            let inactive =
                possible.notes.0.iter().find(|held| held.stage == name && held.note.action == "inactive");
            line.extend(
                inactive.and_then(|held| held.note.detail.as_ref()).map(|why| format!(" (inactive: {why})")),
            );
            let failure = conversation
                .runners
                .iter()
                .find(|runner| runner.stage.name() == name)
                .and_then(|runner| runner.last_failure.as_ref());
            line.extend(failure.map(|failure| format!(" (failing: {})", tame(&failure.to_string()))));
            lines.push(line);
        }
        if setup.profile == Profile::Lossless {
            lines.push("  trim: inactive, because the lossless profile hides no text".into());
        }
        if conversation.bound {
            lines.push("This model binds its thinking to what was sent, so only new results are shortened, and trim leaves old ones.".into());
        }
        if let Some(next) = setup.profile.next() {
            let (_, outcome) =
                self.imagine(conversation, &Options { profile: Some(next), ..self.options().clone() })?;
            let more = possible.stats.bytes_after as i64 - outcome.stats.bytes_after as i64;
            lines.push(format!(
                "The profile {0} could save {1} more: /prune {0}",
                next.name(),
                size(more.max(0))
            ));
        }
        lines.push(USAGE.into());
        Ok(lines.join("\n"))
    }

    /// Answers the model's `jev_recall` call from this conversation's history, and no other's.
    pub fn recall(&self, conversation: Option<&Conversation>, arguments: &str) -> String {
        match Query::parse(arguments).map(|query| query.in_history(conversation?)) {
            Ok(Some(text)) => text,
            Ok(None) => {
                "[jev: this conversation holds no result with that ref; run the original tool again]".into()
            }
            Err(error) => format!("[jev: {error}]"),
        }
    }
}
