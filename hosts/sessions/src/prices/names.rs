//! One name for a model, however a gateway or a cloud spells it.

/// Drops a provider's prefix, a context or version suffix, and a snapshot's date. All else must match.
pub fn normalise(model: &str) -> String {
    let model = model.trim().to_ascii_lowercase();
    let bare = model.rsplit('/').next().and_then(|name| name.rsplit("anthropic.").next()).unwrap_or_default();
    let bare = bare.split(['@', '[']).next().unwrap_or_default().replace('.', "-");
    let bare = ["-v1:0", "-v2:0", "-latest"].into_iter().fold(&*bare, |name, end| name.trim_end_matches(end));
    let bare = bare.strip_suffix("-v1").filter(|name| name.starts_with("claude-")).unwrap_or(bare);
    let is_date = |end: &str| {
        end.starts_with("-20")
            && end.bytes().filter(u8::is_ascii_digit).count() == 8
            && !end.contains(char::is_alphabetic)
    };
    let cuts = ["-20261231", "-2026-12-31"]
        .into_iter()
        .filter_map(|date| bare.split_at_checked(bare.len().checked_sub(date.len())?));
    cuts.into_iter().find(|(_, end)| is_date(end)).map_or(bare, |(name, _)| name).into()
}

/// `name` is normalised. A pattern may end in `*`.
pub fn matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => name.contains(&normalise(prefix)),
        None => name == normalise(pattern),
    })
}
