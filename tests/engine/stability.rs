//! Whatever happens to a conversation, earlier text changes only in a request whose receipt says so.

use fastrand::Rng;
use jev_engine::bus::usage_log::UsageEntry;
use jev_engine::config::Profile;
use serde_json::{Value, json};

use jev_testing::{Call, Carrier, Format, HOUR, Scratch, Talk, Turn, chatter, generate};

const STEPS: usize = 60;
const BOUND: &str = "claude-opus-5-5";

/// One line of requests. A fork is a copy of it.
#[derive(Clone)]
struct Branch {
    talk: Talk,
    /// Its last request, without any reminder.
    sent: Vec<Value>,
    is_bound: bool,
}

struct User {
    rng: Rng,
    scratch: Scratch,
    format: Format,
    carrier: Carrier,
    key: u8,
    model: &'static str,
    now: u64,
    rewrites: usize,
}

impl User {
    fn restart(&mut self, profile: Profile) {
        self.carrier = self.scratch.carrier(json!({"profile": profile.name()}));
    }

    fn reply(&mut self, talk: Talk, stock: &[Turn]) -> Talk {
        let thinking = Some(format!("Thought {}", self.rng.u32(..)));
        let calls = match self.rng.choice(stock) {
            Some(Turn::Model { calls, .. }) if self.rng.bool() => calls.clone(),
            Some(Turn::User(_)) => Vec::new(),
            _ if self.rng.u8(..5) == 0 => Vec::new(),
            _ => vec![Call::shell("make", &chatter(self.rng.usize(..1000), 150))],
        };
        let is_final = calls.is_empty();
        let talk = talk.then(Turn::Model { thinking, text: is_final.then(|| "Done.".into()), calls });
        if is_final { talk.user(&format!("Now part {}", self.rng.u32(..))) } else { talk }
    }

    fn send(&mut self, branch: &mut Branch) {
        let (mut talk, reminds) = (branch.talk.clone(), self.rng.u8(..3) == 0);
        if reminds {
            talk = talk.user(&format!("<system-reminder>{}</system-reminder>", self.rng.u32(..)));
        }
        let fields = json!({"session": format!("key {}", self.key), "model": self.model, "now": self.now, "tools": ["jev_recall"]});
        let mut reply = self.carrier.send_with(self.format, &talk.render(self.format), fields);
        reply.messages.truncate(reply.messages.len() - usize::from(reminds));
        let receipt = self.carrier.latest(|conversation| UsageEntry::of(conversation, &reply.outcome));
        let changed = branch.sent.iter().zip(&reply.messages).position(|(was, is)| was != is);
        assert!(
            changed.is_none() || receipt.counts.rewrites == 1,
            "message {changed:?} changed without a word"
        );
        assert_eq!(reply.outcome.warnings, [""; 0]);
        if let Some(first) = changed.filter(|_| branch.is_bound) {
            assert!(matches!(branch.talk.0.last(), Some(Turn::User(_))), "a bound turn in progress changed");
            assert!(
                !json!(reply.messages[first..]).to_string().contains("Thought"),
                "thinking outlived its prefix"
            );
        }
        branch.is_bound |= self.model == BOUND && branch.talk.0.len() > 1;
        branch.sent = reply.messages;
        self.rewrites += usize::from(changed.is_some());
    }
}

fn rewrites_in(seed: u64, format: Format, profile: Profile) -> usize {
    let (scratch, stock) = (Scratch::new(), generate::talk(seed, 20).0);
    let carrier = scratch.carrier(json!({"profile": profile.name()}));
    let model = if seed.is_multiple_of(2) { BOUND } else { "claude-sonnet-4-5" };
    let mut user =
        User { rng: Rng::with_seed(seed), scratch, format, carrier, key: 0, model, now: 0, rewrites: 0 };
    let mut branches = vec![Branch { talk: Talk::new("Go"), sent: Vec::new(), is_bound: false }];
    user.send(&mut branches[0]);
    for _ in 0..STEPS {
        user.now += if user.rng.u8(..6) == 0 { 2 * HOUR } else { 1000 };
        let at = if user.rng.u8(..4) == 0 { user.rng.usize(..branches.len()) } else { 0 };
        match user.rng.u8(..20) {
            0 | 1 => user.restart(profile),
            2 => {
                let other = user.rng.choice(Profile::ALL).unwrap();
                user.restart(other);
            }
            3 | 4 => user.key = user.rng.u8(..3),
            5 | 6 => user.model = user.rng.choice([model, model, BOUND, "claude-fable-5"]).unwrap(),
            7 => branches.push(branches[at].clone()),
            _ => {}
        }
        branches[at].talk = user.reply(branches[at].talk.clone(), &stock);
        user.send(&mut branches[at]);
        if user.rng.u8(..6) == 0 {
            user.now += 1000;
            user.send(&mut branches[at]);
        }
    }
    user.rewrites
}

#[test]
fn earlier_text_changes_only_where_the_receipt_says_so() {
    let mut rewrites = 0;
    for seed in generate::seeds() {
        for (number, profile) in Profile::ALL.into_iter().enumerate() {
            let format = Format::ALL[(seed as usize / 2 + number) % Format::ALL.len()];
            println!("seed {seed}, {format}, {}", profile.name());
            rewrites += rewrites_in(seed, format, profile);
        }
    }
    assert!(rewrites > 0);
}
