/// What a caller got wrong. Each message is one line with the cause, the place and the fix.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Input(String),
    #[error("{0}")]
    Config(String),
    #[error("{spec}: {problem}")]
    Stage { spec: String, problem: String },
    #[error("{0}")]
    Review(String),
    /// The user has not allowed an evaluator, or given it a key.
    #[error("{0}")]
    Consent(String),
    #[error("cannot use {name} in the jev-wasm home: {problem}; check the disk, or set JEV_WASM_HOME")]
    Store { name: String, problem: String },
    #[error("the engine failed, so the request goes out as it came; please report this")]
    Engine,
}
