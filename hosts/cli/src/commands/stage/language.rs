//! The files of a new project in each language. The SDKs are not published, so they go along in `jev/`.

use std::path::Path;

use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
}

/// A path in the project, and what it holds.
pub type Files = &'static [(&'static str, &'static str)];

macro_rules! files {
    ($from:literal => $to:literal: $($name:literal),*) => {
        &[$((concat!($to, $name), include_str!(concat!("../../../../../", $from, $name)))),*]
    };
}

pub const WIT: Files = files!("wit/" => "jev/wit/": "bus.wit");

impl Language {
    pub fn of(project: &Path) -> Option<Language> {
        let marks =
            [("Cargo.toml", Language::Rust), ("stage.py", Language::Python), ("stage.js", Language::Js)];
        marks.into_iter().find_map(|(file, language)| project.join(file).is_file().then_some(language))
    }

    pub fn sdk(self) -> &'static [Files] {
        match self {
            Language::Rust => &[
                files!("guest/rules/" => "jev/sdk/rules/": "Cargo.toml", "src/lib.rs"),
                files!("guest/sdk/" => "jev/sdk/rust/": "Cargo.toml", "src/lib.rs", "src/conversation.rs",
                    "src/edits.rs", "src/glue.rs", "src/lines.rs", "src/origin.rs", "src/testing.rs"),
            ],
            Language::Python => {
                &[files!("guest/sdk-python/jev/" => "jev/": "__init__.py", "component.py", "testing.py")]
            }
            Language::Js => {
                &[files!("guest/sdk-js/" => "jev/": "index.js", "build.js", "component.js", "testing.js")]
            }
        }
    }

    /// Each names its stage `hello`.
    pub fn template(self) -> Files {
        match self {
            Language::Rust => files!("guest/templates/rust/" => "": "Cargo.toml", "src/lib.rs"),
            Language::Python => {
                files!("guest/templates/python/" => "": "requirements.txt", "stage.py", "test_stage.py")
            }
            Language::Js => files!("guest/templates/js/" => "": "package.json", "stage.js", "stage.test.js"),
        }
    }

    pub fn test_command(self) -> &'static str {
        match self {
            Language::Rust => "cargo test",
            Language::Python => "python3 -m unittest",
            Language::Js => "npm test",
        }
    }
}
