//! What the servers and the HTTP clients share.

pub mod evaluator;

use http::uri::Authority;
use http::{HeaderMap, Uri, header};
use jev_engine::evaluator::is_loopback;
use reqwest::ClientBuilder;

/// A web page can reach loopback, directly or by pointing its own name there. Says why a request may be one's.
pub fn foreign_caller(uri: &Uri, headers: &HeaderMap) -> Option<&'static str> {
    let is_ours = |authority: &Authority| is_loopback(authority.host()) && !authority.as_str().contains('@');
    let hosts: Vec<_> = headers.get_all(header::HOST).iter().collect();
    let names_us = matches!(hosts[..], [host] if host.as_bytes().try_into().is_ok_and(|host| is_ours(&host)));
    if !names_us || !uri.authority().is_none_or(is_ours) {
        return Some("the Host is not this machine; use 127.0.0.1 or localhost in the base URL");
    }
    let is_browser = headers.contains_key(header::ORIGIN) || headers.contains_key("sec-fetch-site");
    is_browser.then_some("requests from a browser are not served")
}

/// It follows no redirect, since that would take credentials elsewhere.
pub fn client(is_loopback: bool, is_plain: bool) -> ClientBuilder {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the small provider to build")]
    let provider = rustls::crypto::ring::default_provider();
    // It fails only if a provider is installed already.
    let _ = provider.install_default();
    let builder = ClientBuilder::new().redirect(reqwest::redirect::Policy::none());
    let builder = if is_loopback { builder.no_proxy() } else { builder };
    // Reading the system's certificates is slow, and fails where there are none.
    if is_plain { builder.tls_certs_only([]) } else { builder }
}
