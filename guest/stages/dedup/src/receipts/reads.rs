//! Tool results as jev-prune-kit saw them. Its proofs hash native messages, so this is the one place
//! where a stage looks at a format.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use jev_stage::{Body, Conversation, Index};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::format::{Proof, is_usable_id};

const READ_TOOLS: [&str; 3] = ["read", "read_file", "file_read"];

/// A part of a canonical message, which is canonical too.
#[derive(Clone, Copy)]
pub struct Node<'a>(pub &'a str);

impl<'a> Node<'a> {
    pub fn find(self, key: &str) -> Option<Node<'a>> {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(self.0).ok()?;
        fields.get(key).map(|value| Node(value.get()))
    }

    pub fn get(self, key: &str) -> Node<'a> {
        self.find(key).unwrap_or(Node("null"))
    }

    fn elements(self) -> Vec<Node<'a>> {
        serde_json::from_str::<Vec<&RawValue>>(self.0)
            .unwrap_or_default()
            .into_iter()
            .map(|value| Node(value.get()))
            .collect()
    }

    fn string(self) -> Option<String> {
        serde_json::from_str(self.0).ok()
    }

    fn is(self, text: &str) -> bool {
        self.string().is_some_and(|string| string == text)
    }

    fn is_falsy(self) -> bool {
        matches!(self.0, "null" | "false" | "0" | "0.0" | "-0.0" | "\"\"" | "[]" | "{}")
    }

    fn element(self, kind: &str, id: &str) -> Option<Node<'a>> {
        self.elements().into_iter().find(|element| element.get("type").is(kind) && element.get("id").is(id))
    }

    /// A string, or a list of nothing but text blocks.
    pub fn text(self) -> Option<String> {
        self.string().or_else(|| {
            let text_of = |block: Node| block.get("text").string().filter(|_| block.get("type").is("text"));
            let texts: Vec<String> = self.elements().into_iter().map(text_of).collect::<Option<_>>()?;
            (!texts.is_empty()).then(|| texts.join("\n"))
        })
    }
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub struct Read {
    pub index: Index,
    pub message: u32,
    pub proof: Proof,
    /// Both as canonical JSON.
    pub tool: String,
    pub request: String,
    pub text: String,
    /// A read tool's call that succeeded.
    is_eligible: bool,
}

impl Read {
    pub fn is_repeated_by(&self, later: &Read) -> bool {
        self.is_eligible
            && later.is_eligible
            && self.message < later.message
            && self.proof.request == later.proof.request
            && self.text == later.text
    }
}

/// Built only when there are receipts or a plan is asked for.
#[derive(Default)]
pub struct Reads {
    /// The calls and the results with each id, among the first `indexed` items.
    ids: HashMap<String, (Vec<Index>, Vec<Index>)>,
    indexed: Index,
    known: HashMap<Index, Option<Rc<Read>>>,
}

impl Reads {
    pub fn advance(&mut self, conversation: &Conversation) {
        if conversation.keep < self.indexed {
            *self = Reads::default();
        }
    }

    /// None unless the id is on exactly one call and one result, and that result has text.
    pub fn by_id(&mut self, conversation: &Conversation, id: &str) -> Option<Rc<Read>> {
        for index in std::mem::replace(&mut self.indexed, conversation.len())..conversation.len() {
            let item = conversation.item(index);
            // OpenCode's call and result are one object, which counts only once it has output.
            let is_unfinished =
                |result| conversation.session.format == "opencode" && conversation.item(result).size == 0;
            match (&item.body, &item.id) {
                (Body::Call(_), Some(id)) => self.ids.entry(id.clone()).or_default().0.push(index),
                (Body::Result(_), Some(id)) if !is_unfinished(index) => {
                    self.ids.entry(id.clone()).or_default().1.push(index)
                }
                _ => {}
            }
        }
        let (calls, results) = self.ids.get(id).filter(|_| is_usable_id(id))?;
        let (call, result) = match (&calls[..], &results[..]) {
            (&[call], &[result]) => (call, result),
            (_, &[result]) if conversation.session.format == "opencode" => (result, result),
            _ => return None,
        };
        self.known.entry(result).or_insert_with(|| read(conversation, id, call, result).map(Rc::new)).clone()
    }
}

fn read(conversation: &Conversation, id: &str, call: Index, index: Index) -> Option<Read> {
    let (call_message, message) = (conversation.item(call).message, conversation.item(index).message);
    let (caller, result) = (conversation.native(call_message)?, conversation.native(message)?);
    let (caller, result) = (Node(&caller), Node(&result));
    let paired = |call: Node| sha256(&format!("{{\"call\":\"{}\",\"result\":{}}}", sha256(call.0), result.0));
    let (tool, request, text, hash, succeeded) = match &*conversation.session.format {
        "pi" => {
            let call = caller.get("content").element("toolCall", id)?;
            let succeeded = result.get("isError").0 == "false" && call_message < message;
            (call.find("name"), call.get("arguments"), result.get("content").text()?, paired(call), succeeded)
        }
        "openai" => {
            let call = caller.get("tool_calls").element("function", id)?;
            let is_flagged = !result.get("is_error").is_falsy()
                || !result.get("error").is_falsy()
                || result.get("success").0 == "false";
            let function = call.get("function");
            (
                function.find("name"),
                function.get("arguments"),
                result.get("content").text()?,
                paired(call),
                !is_flagged && call_message < message,
            )
        }
        "opencode" => {
            let has_output =
                |part: &Node| part.get("id").is(id) && part.get("state").get("output").string().is_some();
            let part = result.get("parts").elements().into_iter().find(has_output)?;
            let state = part.get("state");
            let succeeded = state.get("status").is("completed") && state.get("attachments").is_falsy();
            (part.find("tool"), state.get("input"), state.get("output").string()?, sha256(part.0), succeeded)
        }
        _ => return None,
    };
    let tool = tool.unwrap_or(Node("\"\""));
    let request_key = sha256(&format!("{{\"request\":{},\"tool\":{}}}", request.0, tool.0));
    Some(Read {
        index,
        message,
        proof: Proof { id: id.into(), hash, request: request_key },
        tool: tool.0.into(),
        request: request.0.into(),
        text,
        is_eligible: succeeded && READ_TOOLS.iter().any(|name| tool.is(name)),
    })
}
