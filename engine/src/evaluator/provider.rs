//! The services that can be asked. One is never inferred from a key or an address.

use std::str::FromStr;

use serde::Deserialize;

use crate::Error;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Provider {
    #[default]
    TypeSafe,
    OpenRouter,
    Vercel,
    Liquid,
    Solar,
    Luna,
    Custom,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wire {
    SystemOne,
    Decisions,
}

pub struct Facts {
    pub name: &'static str,
    pub url: Option<&'static str>,
    pub key_variable: &'static str,
    pub model: &'static str,
    pub wire: Wire,
}

impl Provider {
    pub const ALL: [Provider; 7] = {
        use Provider::*;
        [TypeSafe, OpenRouter, Vercel, Liquid, Solar, Luna, Custom]
    };

    #[rustfmt::skip]
    pub(super) fn facts(self) -> Facts {
        let (name, url, key_variable, model) = match self {
            Provider::TypeSafe => ("typesafe", Some("https://api.typesafe.ai/v1/systemone"), "TYPESAFE_API_KEY", "jev-1.13.0"),
            Provider::OpenRouter => ("openrouter", Some("https://openrouter.ai/api/v1/systemone"), "OPENROUTER_API_KEY", "typesafe/jev-1.13"),
            Provider::Vercel => ("vercel", Some("https://ai-gateway.vercel.sh/typesafe/v1/systemone"), "AI_GATEWAY_API_KEY", "typesafe-ai/jev-1.13.0"),
            Provider::Liquid => ("liquid", Some("https://api.liquid.ai/decisions/v1/systemone"), "LIQUID_API_KEY", "d1"),
            Provider::Solar => ("solar", Some("https://api.upstage.ai/v1/systemone"), "UPSTAGE_API_KEY", "solar-decide"),
            Provider::Luna => ("luna", Some("https://api.openai.com/v1/decisions"), "OPENAI_API_KEY", "gpt-6-luna"),
            Provider::Custom => ("custom", None, "JEV_EVALUATOR_API_KEY", "jev-1.13.0"),
        };
        let wire = if self == Provider::Luna { Wire::Decisions } else { Wire::SystemOne };
        Facts { name, url, key_variable, model, wire }
    }
}

impl FromStr for Provider {
    type Err = Error;

    fn from_str(name: &str) -> Result<Provider, Error> {
        let is_named = |provider: &Provider| provider.facts().name.eq_ignore_ascii_case(name.trim());
        Provider::ALL.into_iter().find(is_named).ok_or_else(|| {
            let names = Provider::ALL.map(|provider| provider.facts().name).join(", ");
            Error::Config(format!("unknown evaluator {name:.40?}; use one of {names}"))
        })
    }
}

impl TryFrom<String> for Provider {
    type Error = Error;

    fn try_from(name: String) -> Result<Provider, Error> {
        name.parse()
    }
}
