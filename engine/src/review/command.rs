//! What a harness's user and model can ask of the bus: `/prune` and `jev_recall`.

use crate::Error;
use crate::base::words::{counted, size, tame};
use crate::bus::Bus;
use crate::config::{Config, Profile};
use crate::evaluator::{Environment, Evaluator, Post, Reply};
use crate::review::assessment::Assessment;
use crate::review::plan;
use crate::review::preview::{CacheCost, PrunePreview};
use crate::stage::chain::Options;
use crate::turn::conversation::Conversation;
use crate::turn::recall::Query;

const USAGE: &str = "/prune previews, /prune assess asks the evaluator, /prune apply approves the preview and /prune reset undoes that. /prune lossless, balanced or lean sets the profile. /prune off and /prune on switch new edits.";
const OFF: &str =
    "jev-wasm is off: it makes no new edits. What was sent shortened stays so, to keep the cache.";
const UNSEEN: &str = "No request of this conversation has been seen yet.";
/// In requests. Few conversations go on for longer.
const LONGEST_PAYBACK: u64 = 300;
const SHOWN_EDITS: usize = 5;
const SHOWN_CHARACTERS: usize = 70;

pub enum Response {
    /// For the user.
    Text(String),
    /// The host carries the post, and hands its reply to [`Bus::resume`].
    Asking(Box<Assessment>, Post),
}

fn explain(error: Error) -> Response {
    Response::Text(format!("jev-wasm: {error}"))
}

impl<Mirror: Default> Bus<Mirror> {
    /// Answers `/prune`. Only `assess` reads the environment.
    pub fn command(
        &self,
        session: &str,
        conversation: Option<&Conversation>,
        arguments: &str,
        environment: &dyn Environment,
    ) -> Response {
        let arguments = arguments.to_ascii_lowercase();
        let set = |changes: &[(&str, toml_edit::Value)], reply: String| {
            Config::store(self.home(), changes).map(|()| reply)
        };
        let evaluator = || Evaluator::new(&self.setup().config.evaluator);
        let conversation = conversation.filter(|conversation| !conversation.outline().is_empty());
        let reply = match (&arguments.split_whitespace().collect::<Vec<_>>()[..], conversation) {
            ([] | ["status" | "plan"], _) => self.status(conversation),
            (["assess", ..] | ["apply"], None) => Ok(format!("{UNSEEN} Send a message first.")),
            (["assess"], Some(conversation)) => {
                let permit = evaluator().and_then(|evaluator| evaluator.permit(environment, self.home()));
                let assessment =
                    permit.and_then(|permit| self.assess(conversation, &conversation.goal(), permit));
                return assessment.map_or_else(explain, |assessment| self.resume(assessment.into(), None));
            }
            (["assess", "--dry-run" | "dry-run"], Some(conversation)) => evaluator()
                .and_then(|evaluator| self.assess_dry(conversation, &conversation.goal(), &evaluator))
                .map(|outgoing| format!("Nothing was sent. /prune assess would send:\n{outgoing:#}")),
            (["apply"], Some(conversation)) => self.apply(conversation).map(|count| {
                let (edits, when) = (counted(count, "edit"), self.when(Some(conversation)));
                format!("Approved {edits}, {when}. /prune reset undoes every approval.")
            }),
            (["reset"], _) => plan::reset(self.home(), session).map(|()| {
                format!("Every approval of this session is taken back, {}.", self.when(conversation))
            }),
            (["on"], _) => set(&[("enabled", true.into())], "jev-wasm is on.".into()),
            (["off"], _) => set(&[("enabled", false.into())], OFF.into()),
            (["profile", name], _) => name.parse().and_then(|profile| self.choose(profile)),
            ([name], _) if let Ok(profile) = name.parse() => self.choose(profile),
            _ => Ok(USAGE.into()),
        };
        reply.map_or_else(explain, Response::Text)
    }

    /// Goes on with `/prune assess`.
    pub fn resume(&self, mut assessment: Box<Assessment>, reply: Option<Reply>) -> Response {
        match assessment.next(self, reply) {
            Ok(Some(post)) => Response::Asking(assessment, post),
            Ok(None) => self.report(&assessment).map_or_else(explain, Response::Text),
            Err(error) => explain(error),
        }
    }

    /// For a host that can wait.
    pub fn finish(&self, mut response: Response, carry: impl Fn(&Post) -> Reply) -> String {
        loop {
            match response {
                Response::Text(text) => return text,
                Response::Asking(assessment, post) => response = self.resume(assessment, Some(carry(&post))),
            }
        }
    }

    fn when(&self, conversation: Option<&Conversation>) -> &'static str {
        if !self.setup().config.enabled {
            "from the first request after /prune on"
        } else if conversation
            .is_some_and(|conversation| conversation.bound && conversation.may_drop_thinking())
        {
            "from your next prompt, and the model's later thinking is then left out"
        } else if conversation.is_some_and(|conversation| conversation.bound) {
            "but that has to wait: this model binds its thinking to what was sent"
        } else {
            "from the next request"
        }
    }

    fn report(&self, assessment: &Assessment) -> Result<String, Error> {
        let preview = self.preview(&assessment.rehearsed, &assessment.rehearsed.goal())?;
        let mut lines = vec![assessment.to_string()];
        lines.extend(describe(&preview));
        lines.extend(preview.cost.is_none().then(|| "There is nothing to apply.".into()));
        Ok(lines.join("\n"))
    }

    fn choose(&self, profile: Profile) -> Result<String, Error> {
        Config::store(self.home(), &[("profile", profile.name().into()), ("enabled", true.into())])?;
        Ok(format!("jev-wasm is on, with the profile {}, from the next request.", profile.name()))
    }

    /// What would raise the bill is not offered unasked.
    fn preview_without_losses(&self, conversation: &Conversation) -> Result<PrunePreview, Error> {
        let mut preview = self.preview(conversation, &conversation.goal())?;
        let is_loss =
            |cost: &mut CacheCost| cost.repaid_after_requests.is_none_or(|count| count > LONGEST_PAYBACK);
        if preview.cost.take_if(is_loss).is_some() {
            preview.plans.retain(|plan| !plan.is_ready());
            conversation.keep_plans(self.home(), &preview.plans)?;
        }
        Ok(preview)
    }

    fn status(&self, conversation: Option<&Conversation>) -> Result<String, Error> {
        let setup = self.setup();
        let state = if setup.config.enabled { "on" } else { "off" };
        let mut lines = vec![format!("jev-wasm is {state}, with the profile {}.", setup.profile.name())];
        lines.extend(setup.problems.iter().map(|problem| format!("Problem: {problem}")));
        let Some(conversation) = conversation else {
            lines.extend([UNSEEN.into(), USAGE.into()]);
            return Ok(lines.join("\n"));
        };

        let stats = conversation.stats();
        lines.push(format!("This conversation: {stats}."));
        let (_, possible) = self.imagine(conversation, self.options())?;
        for name in setup.chain.iter().map(|link| link.stage.name()) {
            let saved = stats.saved.get(name).copied().unwrap_or(0);
            let more = (possible.stats.saved.get(name).copied().unwrap_or(0) - saved).max(0);
            let mut line = format!("  {name}: saved {}, could save {} more", size(saved), size(more));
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
            let old = if conversation.may_drop_thinking() {
                "old results are cut only at a new prompt of yours"
            } else {
                "only new results are shortened"
            };
            lines.push(format!("This model binds its thinking to what was sent, so {old}."));
        }
        if let Some(next) = setup.profile.next() {
            // The plugins add the tool with the profile.
            let assume_recall = self.options().assume_recall || setup.profile == Profile::Lossless;
            let options = Options { profile: Some(next), assume_recall, ..self.options().clone() };
            let (_, outcome) = self.imagine(conversation, &options)?;
            let more = possible.stats.bytes_after as i64 - outcome.stats.bytes_after as i64;
            lines.push(format!(
                "The profile {0} could save {1} more: /prune {0}",
                next.name(),
                size(more.max(0))
            ));
        }
        if setup.config.enabled {
            let preview = self.preview_without_losses(conversation);
            lines.extend(
                preview
                    .map_or_else(|problem| vec![format!("Problem: {problem}")], |preview| describe(&preview)),
            );
        }
        lines.push(USAGE.into());
        Ok(lines.join("\n"))
    }

    /// Answers the model's `jev_recall` call from this conversation's history, and no other's.
    pub fn recall(&self, conversation: Option<&Conversation>, arguments: &str) -> String {
        let find = |query: Query| {
            let conversation = conversation?;
            // A compaction may have replaced the result by its note.
            query.in_history(conversation).or_else(|| query.behind_note(conversation, self.home()))
        };
        match Query::parse(arguments).map(find) {
            Ok(Some(text)) => text,
            Ok(None) => {
                "[jev: this conversation holds no result with that ref; run the original tool again]".into()
            }
            Err(error) => format!("[jev: {error}]"),
        }
    }
}

fn describe(preview: &PrunePreview) -> Vec<String> {
    let mut lines: Vec<String> =
        preview.problems.iter().map(|problem| format!("Problem: {problem}")).collect();
    for plan in preview.plans.iter().filter(|plan| !plan.inquiries.is_empty()) {
        let (results, bytes) = (counted(plan.edits.len(), "edit"), size(plan.bytes()));
        lines.push(format!(
            "{} has {results} for the evaluator to judge, up to {bytes}: /prune assess",
            plan.stage
        ));
    }
    for plan in preview.ready() {
        lines.push(format!(
            "{} proposes {}, saving {}:",
            plan.stage,
            counted(plan.edits.len(), "edit"),
            size(plan.bytes())
        ));
        lines.extend(plan.edits.iter().take(SHOWN_EDITS).map(|edit| {
            let begins: String = tame(&edit.preview).chars().take(SHOWN_CHARACTERS).collect();
            format!("  message {}, {}: {begins}", edit.message + 1, size(edit.bytes))
        }));
        lines.extend(plan.edits.get(SHOWN_EDITS + 1..).map(|rest| format!("  and {} more", rest.len() + 1)));
    }
    lines.extend(preview.cost.iter().map(|cost| format!("{cost} To approve: /prune apply")));
    lines
}
