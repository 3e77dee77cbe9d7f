//! An evaluator's URL, in the standard's own spelling, so that every HTTP client reads it alike.

use url::{Host, Url};

use crate::Error;

#[derive(Debug, Clone)]
pub struct Address {
    pub url: String,
    /// Host and port, which is all that a message may show: a path can hold a secret.
    pub authority: String,
    pub is_loopback: bool,
}

impl Address {
    pub fn parse(text: &str) -> Result<Address, Error> {
        let refuse = |problem: &str| Err(Error::Config(format!("the evaluator's URL {problem}")));
        if !["http://", "https://"].iter().any(|scheme| text.starts_with(scheme)) {
            return refuse("must start with https://, or with http:// on loopback");
        }
        // The JavaScript host has no tables for international names, and a backslash disguises the host.
        let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let Some(url) = Url::parse(text).ok().filter(|_| is_plain) else {
            return refuse("is malformed; write it as https://HOST/PATH");
        };
        if url.authority().contains('@') || url.query().is_some() || url.fragment().is_some() {
            return refuse("may hold no credentials, query or fragment; put a key in JEV_EVALUATOR_API_KEY");
        }
        let is_loopback = url.host_str().is_some_and(is_loopback);
        if url.scheme() == "http" && !is_loopback {
            return refuse("may use plain http:// only on loopback; use https://");
        }
        Ok(Address { authority: url.authority().into(), url: url.into(), is_loopback })
    }
}

/// For a host as a URL or a `Host` header has it. An IPv6 address may lack its brackets.
pub fn is_loopback(host: &str) -> bool {
    match host.parse().map(Host::Ipv6).or_else(|_| Host::parse(host)) {
        Ok(Host::Domain(name)) => name == "localhost",
        Ok(Host::Ipv4(address)) => address.is_loopback(),
        Ok(Host::Ipv6(address)) => address.is_loopback(),
        Err(_) => false,
    }
}
