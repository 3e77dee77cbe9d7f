//! Figures and foreign text, for people.

const TAMED_CHARACTERS: usize = 200;

/// A number of bytes, for people.
pub fn size(bytes: i64) -> String {
    match bytes.abs() {
        0..1000 => format!("{bytes} B"),
        1000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// `noun` takes an s in the plural.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Short, and safe to print to a terminal.
pub fn tame(text: &str) -> String {
    text.chars()
        .take(TAMED_CHARACTERS)
        .map(|character| if character.is_control() { ' ' } else { character })
        .collect()
}
