//! `[[prices]]` in `config.toml`: what the user pays for a model, where the built-in table is wrong or silent.

use serde::Deserialize;

/// Dollars for a million tokens. A cache price that is left out keeps its ratio to the input price.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnPrices {
    pub names: Vec<String>,
    /// They hold for requests with more input tokens than this.
    #[serde(default)]
    pub above: u64,
    pub input: Dollars,
    pub output: Dollars,
    pub cache_read: Option<Dollars>,
    pub cache_write: Option<Dollars>,
    pub cache_write_1h: Option<Dollars>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = String;

    fn try_from(price: f64) -> Result<Dollars, String> {
        match (0.0..=10_000.0).contains(&price) {
            true => Ok(Dollars(price)),
            false => Err(format!("{price} is no price in dollars for a million tokens")),
        }
    }
}
