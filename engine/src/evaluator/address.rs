//! An evaluator's URL. Only spellings that every HTTP client reads alike are taken.

use std::net::IpAddr;

use crate::Error;

#[derive(Debug, Clone)]
pub struct Address {
    pub url: String,
    /// Host and port, which is all that a message may show: a path can hold a secret.
    pub authority: String,
    pub is_loopback: bool,
}

impl Address {
    pub fn parse(url: &str) -> Result<Address, Error> {
        let refuse = |problem: &str| Err(Error::Config(format!("the evaluator's URL {problem}")));
        let Some((scheme @ ("http" | "https"), rest)) = url.split_once("://") else {
            return refuse("must start with https://, or with http:// on loopback");
        };
        let authority = rest.split('/').next().unwrap_or_default();
        if authority.contains('@') || rest.contains(['?', '#']) {
            return refuse("may hold no credentials, query or fragment; put a key in JEV_EVALUATOR_API_KEY");
        }
        let host = match authority.rsplit_once(':') {
            Some((host, port)) if port.parse::<u16>().is_ok() => host,
            _ => authority,
        };
        let number = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(host) => host.parse().map(IpAddr::V6),
            None => host.parse().map(IpAddr::V4),
        };
        let is_name = !host.is_empty()
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if !is_name && number.is_err() || !url.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\') {
            return refuse("is malformed; write it as https://HOST/PATH");
        }
        let is_loopback = is_loopback(host);
        if scheme == "http" && !is_loopback {
            return refuse("may use plain http:// only on loopback; use https://");
        }
        Ok(Address { url: url.into(), authority: authority.into(), is_loopback })
    }
}

/// An IPv6 address may have its brackets.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
