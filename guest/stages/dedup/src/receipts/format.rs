//! Receipts as jev-prune-kit wrote them, and its rules for a well-formed list.

use std::collections::HashSet;

use jev_stage::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const POLICY: &str = "exact-read-repeat-v1";
pub const MODEL: &str = "jev-1.13.0";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proof {
    pub id: String,
    pub hash: String,
    pub request: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt<P = Proof, S = String> {
    pub policy: String,
    pub model: String,
    pub session: S,
    pub format: S,
    pub source: P,
    pub witness: P,
}

/// What `approve` returns. A caller supplies a bare list of receipts instead.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Approved {
    pub receipts: Vec<Receipt>,
    /// Hashes of the sources that the evaluator turned down, so that it is not asked again.
    pub refused: Vec<String>,
}

/// The kit's ids, and `|`, which Pi puts in them with the Responses API.
pub fn is_usable_id(id: &str) -> bool {
    (1..=160).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:/-|".contains(&byte))
}

impl Approved {
    pub fn parse(documents: &[String]) -> Result<Approved> {
        let mut all = Approved::default();
        for document in documents {
            let approved = match serde_json::from_str(document).unwrap_or_default() {
                Value::Array(list) => Approved {
                    receipts: list.into_iter().map(receipt).collect::<Result<_>>()?,
                    refused: Vec::new(),
                },
                other => {
                    serde_json::from_value(other).map_err(|_| "bad_receipt_list: receipts must be a list")?
                }
            };
            let known = all.receipts.len();
            for receipt in approved.receipts {
                // An assessment may have moved or replaced a receipt that the caller still supplies.
                let outranks = |own: &Receipt| {
                    [&own.source.id, &own.witness.id].contains(&&receipt.source.id)
                        || own.source.id == receipt.witness.id
                };
                if !all.receipts[..known].iter().any(outranks) {
                    all.receipts.push(receipt);
                }
            }
            all.refused.extend(approved.refused);
        }
        let sources: HashSet<&str> = all.receipts.iter().map(|receipt| &*receipt.source.id).collect();
        if sources.len() < all.receipts.len()
            || all.receipts.iter().any(|receipt| sources.contains(&*receipt.witness.id))
        {
            return Err(
                "receipt_conflict: a result is named twice as a source, or as both source and witness".into(),
            );
        }
        Ok(all)
    }
}

fn object<T: serde::de::DeserializeOwned>(value: Value) -> Option<T> {
    value.is_object().then(|| serde_json::from_value(value).ok())?
}

fn receipt(value: Value) -> Result<Receipt> {
    let has_every_key = value.as_object().is_some_and(|fields| fields.len() == 6);
    let Receipt::<Value, Value> { policy, model, session, format, source, witness } = object(value)
        .filter(|receipt: &Receipt<Value, Value>| {
            has_every_key && receipt.policy == POLICY && receipt.model == MODEL
        })
        .ok_or("bad_receipt: one has other fields, another policy or another model")?;
    // What is no string names no session of ours, and is found foreign later.
    let name = |value: Value| value.as_str().unwrap_or_default().into();
    Ok(Receipt {
        policy,
        model,
        session: name(session),
        format: name(format),
        source: proof(source)?,
        witness: proof(witness)?,
    })
}

fn proof(value: Value) -> Result<Proof> {
    let proof: Proof = object(value).ok_or("bad_proof: a proof is the three strings id, hash and request")?;
    let is_hash =
        |hash: &str| hash.len() == 64 && hash.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    if !is_usable_id(&proof.id) {
        return Err("bad_proof_id: an id is 1 to 160 letters, digits and ._:/-|".into());
    }
    if !is_hash(&proof.hash) || !is_hash(&proof.request) {
        return Err("bad_proof_hash: a hash is 64 lower-case hex digits".into());
    }
    Ok(proof)
}
