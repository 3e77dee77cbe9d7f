//! An evaluator on loopback. It holds each request to the documented schema, and answers 422 to a breach.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use jev_engine::base::lock;
use jev_engine::evaluator::Environment;
use serde_json::{Map, Value, json};

use super::Scratch;

const SYSTEM_ONE: &str = "/v1/systemone";
const DECISIONS: &str = "/v1/decisions";

/// Variables, and files by their paths.
pub struct Given<'a>(pub &'a [(&'a str, &'a str)]);

impl Environment for Given<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        self.0.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
    }

    fn read(&self, path: &str, _limit: usize) -> Result<Vec<u8>, String> {
        self.variable(path).map(String::into_bytes).ok_or("entity not found".into())
    }
}

/// One request that fits the schema, the same for both wire formats.
#[derive(Debug, Clone)]
pub struct Asked {
    pub authorization: Option<String>,
    pub body: String,
    pub model: String,
    pub state: Value,
    pub names: Vec<String>,
    is_decisions: bool,
}

impl Asked {
    /// A well-formed reply, with a probability for each question's name.
    pub fn reply(&self, probability: impl Fn(&str) -> f64) -> Value {
        let names = self.names.iter();
        let answers: Value = if self.is_decisions {
            names
                .map(|name| json!({"name": name, "type": "predicate", "probability": probability(name)}))
                .collect()
        } else {
            Map::from_iter(
                names.map(|name| (name.clone(), json!({"type": "noul", "noul": probability(name)}))),
            )
            .into()
        };
        json!({"model": self.model, "answers": answers, "usage": {"input_tokens": null, "output_tokens": null}})
    }
}

/// The answers on which dedup and trim let a text go.
pub fn letting_go(name: &str) -> f64 {
    if name.ends_with("coverage") { 1.0 } else { 0.0 }
}

pub enum Conduct {
    Send(u16, String),
    Redirect(String),
    /// Says nothing until the client gives up.
    Stall,
    /// Sends a reply that never ends, a byte at a time.
    Drip,
    HangUp,
}

impl From<Value> for Conduct {
    fn from(reply: Value) -> Conduct {
        Conduct::Send(200, reply.to_string())
    }
}

#[derive(Default)]
struct Seen {
    connections: AtomicUsize,
    asked: Mutex<Vec<Asked>>,
    is_over: AtomicBool,
}

pub struct MockEvaluator {
    address: String,
    seen: Arc<Seen>,
}

impl MockEvaluator {
    pub fn answering(probability: impl Fn(&str) -> f64 + Send + Sync + 'static) -> MockEvaluator {
        MockEvaluator::start(move |asked| asked.reply(&probability).into())
    }

    pub fn start(conduct: impl Fn(&Asked) -> Conduct + Send + Sync + 'static) -> MockEvaluator {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            MockEvaluator { address: listener.local_addr().unwrap().to_string(), seen: Arc::default() };
        let (seen, conduct) = (mock.seen.clone(), Arc::new(conduct));
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !seen.is_over.load(Ordering::SeqCst)) {
                seen.connections.fetch_add(1, Ordering::SeqCst);
                let (seen, conduct) = (seen.clone(), conduct.clone());
                thread::spawn(move || serve(&stream, &seen, &*conduct));
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}{SYSTEM_ONE}", self.address)
    }

    /// For `--evaluator luna`.
    pub fn decisions_url(&self) -> String {
        format!("http://{}{DECISIONS}", self.address)
    }

    /// Makes it the home's evaluator, with consent. Call it after any `Scratch::configure`.
    pub fn serve_for(&self, scratch: &Scratch) {
        let config = std::fs::read_to_string(scratch.path("home/config.toml")).unwrap();
        let config = config.split("\n[evaluator]").next().unwrap();
        scratch
            .configure(format!("{config}\n[evaluator]\nprovider = \"custom\"\nurl = \"{}\"\n", self.url()));
        scratch.write("home/.env", "JEV_PRUNE_ALLOW_REMOTE=1\n");
    }

    pub fn asked(&self) -> Vec<Asked> {
        lock(&self.seen.asked).clone()
    }

    pub fn connections(&self) -> usize {
        self.seen.connections.load(Ordering::SeqCst)
    }
}

impl Drop for MockEvaluator {
    fn drop(&mut self) {
        self.seen.is_over.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(&self.address);
    }
}

fn serve(mut stream: &TcpStream, seen: &Seen, conduct: &dyn Fn(&Asked) -> Conduct) -> std::io::Result<()> {
    let conduct = receive(stream).map_or(Conduct::Send(422, r#"{"detail":[]}"#.into()), |asked| {
        lock(&seen.asked).push(asked.clone());
        conduct(&asked)
    });
    let head = |status: u16, length: usize| {
        format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n")
    };
    match conduct {
        Conduct::Send(status, body) => write!(stream, "{}\r\n{body}", head(status, body.len())),
        Conduct::Redirect(url) => write!(stream, "{}location: {url}\r\n\r\n", head(307, 0)),
        Conduct::Stall => stream.read(&mut [0]).map(drop),
        Conduct::Drip => {
            write!(stream, "{}\r\n", head(200, 30_000))?;
            loop {
                stream.write_all(b" ")?;
                thread::sleep(Duration::from_millis(20));
            }
        }
        Conduct::HangUp => Ok(()),
    }
}

fn receive(stream: &TcpStream) -> Option<Asked> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    };
    let mut body = String::new();
    reader.take(header("content-length")?.parse().ok()?).read_to_string(&mut body).ok()?;
    let is_decisions = match head[0].strip_prefix("POST ")?.split(' ').next()? {
        SYSTEM_ONE => false,
        DECISIONS => true,
        _ => return None,
    };
    let request: Value = serde_json::from_str(&body).ok()?;
    let (state, names) = if is_decisions { decisions(&request)? } else { system_one(&request)? };
    let fits =
        header("content-type")? == "application/json" && request.as_object()?.len() == 3 && !names.is_empty();
    let model = request["model"].as_str()?.into();
    fits.then(|| Asked { authorization: header("authorization"), body, model, state, names, is_decisions })
}

fn is_question(question: &Value, kind: &str, fields: usize) -> bool {
    question["type"] == kind
        && question["instructions"].as_str().is_some_and(|text| !text.is_empty())
        && question.as_object().is_some_and(|question| question.len() == fields)
}

fn system_one(request: &Value) -> Option<(Value, Vec<String>)> {
    let (state, questions) = (&request["state"], request["questions"].as_object()?);
    let fits = (state.is_string() || state.is_object() || state.is_array())
        && questions.values().all(|question| is_question(question, "noul", 2));
    fits.then(|| (state.clone(), questions.keys().cloned().collect()))
}

fn decisions(request: &Value) -> Option<(Value, Vec<String>)> {
    let (input, questions) = (request["input"].as_str()?, request["questions"].as_array()?);
    let name = |question: &Value| {
        Some(question["name"].as_str().filter(|_| is_question(question, "predicate", 3))?.into())
    };
    let names = questions.iter().map(name).collect::<Option<_>>().filter(|_| questions.len() <= 400)?;
    Some((serde_json::from_str(input).unwrap_or_else(|_| input.into()), names))
}

type Spoil = fn(Value) -> String;

/// Ways to spoil a good reply of either wire format whose probabilities hold `0.0`, each with its cause.
pub const FLAWS: [(Spoil, &str); 11] = [
    (|reply| format!("{reply}{}", " ".repeat(200_000)), "too large"),
    (|_| "<html>Sign in</html>".into(), "not strict JSON"),
    (|reply| reply.to_string().replace(":0.0", ":NaN"), "NaN"),
    (|reply| reply.to_string().replacen('{', "{\"model\":\"x\",", 1), "repeats a key"),
    (|reply| reply.to_string().replace(":0.0", ":-0.01"), "bad_probability"),
    (|reply| reply.to_string().replace(":0.0", ":false"), "bad_probability"),
    (|reply| reply.to_string().replace(":0.0", ":\"0\""), "bad_probability"),
    (|reply| reply.to_string().replace("\"type\":\"", "\"type\":\"x"), "bad_answer_type"),
    (|reply| reply.to_string().replace("\"model\":\"", "\"model\":\"not-"), "another model"),
    (|reply| with_answers(reply, |answers| drop(answers.pop())), "missing answers"),
    (
        |reply| with_answers(reply, |answers| answers.push(("more".into(), answers[0].1.clone()))),
        "extra answers",
    ),
];

fn with_answers(mut reply: Value, change: fn(&mut Vec<(String, Value)>)) -> String {
    let mut answers: Vec<(String, Value)> = match &reply["answers"] {
        Value::Object(answers) => answers.clone().into_iter().collect(),
        answers => answers.as_array().unwrap().iter().map(|answer| (String::new(), answer.clone())).collect(),
    };
    change(&mut answers);
    reply["answers"] = match reply["answers"] {
        Value::Object(_) => Value::Object(answers.into_iter().collect()),
        _ => answers.into_iter().map(|(_, answer)| answer).collect(),
    };
    reply.to_string()
}
