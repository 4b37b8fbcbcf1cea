//! The one way in which lyx is a client of HTTP.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use ureq::config::ConfigBuilder;
use ureq::http::{StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// It trusts what the system trusts, and takes no status for an error.
pub fn client(timeout: Duration) -> ConfigBuilder<AgentScope> {
    #[expect(deprecated, reason = "the other provider adds minutes of C to every build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
    ureq::Agent::config_builder()
        .http_status_as_error(false)
        .timeout_global(Some(timeout))
        .user_agent(concat!("lyx/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build())
}

/// For a model's server. It follows no redirect, and reaches this machine without a proxy.
pub fn direct(url: &str, timeout: Duration) -> ureq::Agent {
    let config = client(timeout).max_redirects(0);
    if is_local(url) { config.proxy(None) } else { config }.build().into()
}

pub fn is_local(url: &str) -> bool {
    let is_ours = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
    };
    url.parse::<Uri>().is_ok_and(|uri| uri.host().is_some_and(is_ours))
}

/// An answer that is no JSON reads as null.
pub fn post_json(
    url: &str,
    body: &Value,
    key: Option<&str>,
    timeout: Duration,
) -> Result<(StatusCode, Value), ureq::Error> {
    let request = key
        .iter()
        .fold(direct(url, timeout).post(url), |request, key| request.header("Authorization", format!("Bearer {key}")));
    let mut response = request.content_type("application/json").send(body.to_string())?;
    Ok((response.status(), serde_json::from_slice(&response.body_mut().read_to_vec()?).unwrap_or_default()))
}

/// What Ollama, or a server like OpenAI's, says is wrong.
pub fn complaint_in(body: &Value) -> Option<String> {
    body["error"].as_str().or(body["error"]["message"].as_str()).map(|said| crate::text::shorten(said, 300))
}
