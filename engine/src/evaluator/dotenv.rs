//! jev-prune-kit's `.env` format: no escapes, no interpolation, no trailing comments.

pub const SIZE_LIMIT: usize = 65_536;

/// Python's, since the kit read these files.
const LINE_ENDS: [char; 10] =
    ['\n', '\r', '\u{b}', '\u{c}', '\u{1c}', '\u{1d}', '\u{1e}', '\u{85}', '\u{2028}', '\u{2029}'];

fn trim(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || character == '\u{1f}')
}

/// The last value given to `name`. Lines for other names may be anything. An error never quotes the file.
pub fn value(file: &[u8], name: &str) -> Result<Option<String>, String> {
    if file.len() > SIZE_LIMIT {
        return Err(format!("it is larger than {SIZE_LIMIT} bytes; shorten it"));
    }
    let text = str::from_utf8(file).map_err(|_| "it is not UTF-8; save it as UTF-8")?;
    let mut found = None;
    for line in text.trim_start_matches('\u{feff}').split(LINE_ENDS).map(trim) {
        let line = line.strip_prefix("export ").unwrap_or(line);
        let (key, value) = line.split_once('=').map_or((line, None), |(key, value)| (key, Some(trim(value))));
        if trim(key) != name {
            continue;
        }
        let value = value.ok_or_else(|| format!("{name} has no value; write {name}=VALUE"))?;
        if value.contains('\0') {
            return Err(format!("the value of {name} holds a NUL; remove it"));
        }
        found = Some(match value.chars().next() {
            Some(quote @ ('"' | '\'')) => value[1..]
                .strip_suffix(quote)
                .ok_or_else(|| format!("the value of {name} has no closing quote; add it"))?,
            _ => value,
        });
    }
    Ok(found.map(String::from))
}
