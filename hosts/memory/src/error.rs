use std::ops::RangeInclusive;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Input(String),
    #[error("this workspace has no source {0}; it may have expired, or belong to another workspace")]
    Missing(String),
    #[error("{0} no longer matches its hash; `jev-wasm memory forget {0}` removes it")]
    Damaged(String),
    #[error("cannot use {file}: {problem}")]
    File { file: String, problem: String },
    #[error("cannot use the memory database: {0}")]
    Database(rusqlite::Error),
    #[error(transparent)]
    Home(#[from] jev_engine::Error),
}

// Not `#[from]`, which would have the cause printed twice.
impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        Error::Database(error)
    }
}

impl Error {
    pub(crate) fn file(path: &std::path::Path, problem: impl ToString) -> Error {
        Error::File { file: path.display().to_string(), problem: problem.to_string() }
    }
}

pub(crate) fn within(name: &str, value: usize, range: RangeInclusive<usize>) -> Result<()> {
    match range.contains(&value) {
        true => Ok(()),
        false => Err(Error::Input(format!("{name} must be from {} to {}", range.start(), range.end()))),
    }
}
