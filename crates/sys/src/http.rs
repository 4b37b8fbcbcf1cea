//! The HTTP client's configuration, and helpers for requests to a model's server.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use ureq::config::ConfigBuilder;
pub use ureq::http::StatusCode;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// Returns the base configuration of an HTTP client. It trusts the system's certificates, and treats no HTTP status as
/// an error.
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

/// Returns an HTTP client for the model server at `url`. It follows no redirect, and uses no proxy for a server on this
/// machine.
pub fn model_server_client(url: &str, timeout: Duration) -> ureq::Agent {
    let config = client(timeout).max_redirects(0);
    if is_local(url) { config.proxy(None) } else { config }.build().into()
}

/// Whether the host of `url` is `localhost` or a loopback address.
pub fn is_local(url: &str) -> bool {
    let is_ours = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
    };
    url.parse::<Uri>().is_ok_and(|uri| uri.host().is_some_and(is_ours))
}

/// Posts `body` to a model's server, with `key` as the bearer token. Returns the status and the response's JSON, which
/// is null if the response is not JSON.
pub fn post_json(
    url: &str,
    body: &Value,
    key: Option<&str>,
    timeout: Duration,
) -> Result<(StatusCode, Value), ureq::Error> {
    let request = key.iter().fold(model_server_client(url, timeout).post(url), |request, key| {
        request.header("Authorization", format!("Bearer {key}"))
    });
    let mut response = request.content_type("application/json").send(body.to_string())?;
    Ok((response.status(), serde_json::from_slice(&response.body_mut().read_to_vec()?).unwrap_or_default()))
}

/// Returns the error message, shortened, in a response from Ollama or from a server like OpenAI's.
pub fn error_message_in(body: &Value) -> Option<String> {
    body["error"].as_str().or(body["error"]["message"].as_str()).map(|said| crate::text::shorten(said, 300))
}
