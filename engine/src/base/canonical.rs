//! The canonical JSON of jev-bus v1: what Python's `json.dumps` writes with sorted keys and no spaces.
//! Receipts hold hashes of it, so it must match byte for byte.

use sha2::{Digest, Sha256};

use crate::base::json::{Json, quote};

const INTEGER_DIGIT_LIMIT: usize = 4300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NotCanonical {
    /// A repeated key, or an integer or a nesting that Python refuses to read.
    #[error("invalid_json")]
    Invalid,
    /// A lone surrogate, or a float that overflows.
    #[error("not_encodable")]
    NotEncodable,
}

pub fn canonical(value: Json) -> Result<String, NotCanonical> {
    Json::written(value.raw(), 0).map_err(|_| NotCanonical::Invalid)?;
    let mut out = String::with_capacity(value.raw().len());
    write(value, &mut out)?;
    Ok(out)
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn write(value: Json, out: &mut String) -> Result<(), NotCanonical> {
    let raw = value.raw();
    match raw.as_bytes()[0] {
        b'{' => {
            let members = value.fields().0.into_iter().map(|(key, value)| Some((key.exact_string()?, value)));
            let mut members = members.collect::<Option<Vec<_>>>().ok_or(NotCanonical::NotEncodable)?;
            members.sort_by(|a, b| a.0.cmp(&b.0));
            if members.windows(2).any(|pair| pair[0].0 == pair[1].0) {
                return Err(NotCanonical::Invalid);
            }
            out.push('{');
            for (position, (key, value)) in members.into_iter().enumerate() {
                out.extend([if position == 0 { "" } else { "," }, &quote(&key), ":"]);
                write(value, out)?;
            }
            out.push('}');
        }
        b'[' => {
            out.push('[');
            for (position, element) in value.elements().into_iter().enumerate() {
                out.push_str(if position == 0 { "" } else { "," });
                write(element, out)?;
            }
            out.push(']');
        }
        b'"' => out.push_str(&quote(&value.exact_string().ok_or(NotCanonical::NotEncodable)?)),
        b't' | b'f' | b'n' => out.push_str(raw),
        _ if raw.contains(['.', 'e', 'E']) => {
            let float = value.number().filter(|float| float.is_finite());
            out.push_str(&python_float(float.ok_or(NotCanonical::NotEncodable)?));
        }
        _ if raw.trim_start_matches('-').len() > INTEGER_DIGIT_LIMIT => return Err(NotCanonical::Invalid),
        _ => out.push_str(if raw == "-0" { "0" } else { raw }),
    }
    Ok(())
}

/// Ryu picks the same digits as Python (ties to even, unlike `{:e}`); only the exponents differ.
fn python_float(float: f64) -> String {
    let mut buffer = ryu::Buffer::new();
    let shortest = buffer.format_finite(float.abs());
    let sign = if float.is_sign_negative() { "-" } else { "" };
    if let Some((digits, exponent)) = shortest.split_once('e') {
        format!("{sign}{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
    } else if let Some(digits) = shortest.strip_prefix("0.0000") {
        let (first, rest) = digits.split_at(1);
        format!("{sign}{first}{}{rest}e-05", if rest.is_empty() { "" } else { "." })
    } else {
        format!("{sign}{shortest}")
    }
}
