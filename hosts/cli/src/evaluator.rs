//! The flags that choose an evaluator.

use clap::Args;
use jev_engine::Error;
use jev_engine::config::{self, Config};
use jev_engine::evaluator::{Choice, Evaluator, Provider};
use jev_engine::store::Store;
use jev_http::evaluator::{Client, Process};

#[derive(Args, Clone, Default)]
pub struct EvaluatorFlags {
    /// typesafe, openrouter, vercel, liquid, solar, luna or custom [default: as in config.toml, else typesafe]
    #[arg(long, value_name = "NAME")]
    pub evaluator: Option<Provider>,

    /// An address of your own. It gets the key in JEV_EVALUATOR_API_KEY, and never a provider's
    #[arg(long, value_name = "URL")]
    pub evaluator_url: Option<String>,

    /// The model to ask [default: the provider's, for typesafe jev-1.13.0]
    #[arg(long, value_name = "MODEL")]
    pub evaluator_model: Option<String>,

    /// How long one call may take [default: 10000]
    #[arg(long, value_name = "MS")]
    pub evaluator_timeout: Option<u64>,
}

impl EvaluatorFlags {
    /// What the flags choose, with the blanks filled from `config.toml`. It takes no consent and sends nothing.
    pub fn evaluator(&self, home: &dyn Store) -> Result<Evaluator, Error> {
        let choice = Choice {
            provider: self.evaluator,
            url: self.evaluator_url.clone(),
            model: self.evaluator_model.clone(),
            timeout_ms: self.evaluator_timeout,
        };
        Evaluator::new(&choice.or(&Config::parse(&home.read(config::FILE, 0)?)?.evaluator))
    }

    /// Fails with [`Error::Consent`] unless the user allows this evaluator. It opens no connection.
    pub fn client(&self, home: &dyn Store) -> Result<Client, Error> {
        let permit = self.evaluator(home)?.permit(&Process::capture(), home)?;
        Ok(Client::new(permit))
    }
}
