//! Any other program, which is taken to read the variables of the official SDKs.

use super::BaseUrl;

pub fn base_urls() -> Vec<BaseUrl> {
    vec![BaseUrl::variable("ANTHROPIC_BASE_URL", ""), BaseUrl::variable("OPENAI_BASE_URL", "/v1")]
}
