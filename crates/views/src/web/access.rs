//! Access control for the web view: which requests may read or act, and the security headers of every response.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;
use sys::{Error, ErrorCode, Result};

use super::{ServerState, routes};

/// The host names that a request may be addressed to. Any port is accepted, so that a tunnel can reach the server.
const OWN_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// The hint for a request that lacks the secret.
const WHOLE_ADDRESS: &str = "open the whole address that `lyx ui` printed";

/// The headers added to every response, which limit what a browser may load, embed and cache.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "origin"),
    ("cache-control", "no-store"),
];

/// The middleware that refuses a request unless [`admit`] accepts it, and adds the security headers to the response.
pub(super) async fn check_access(State(server): State<Arc<ServerState>>, request: Request, next: Next) -> Response {
    let mut response = match admit(&request, &server.secret) {
        Ok(()) => next.run(request).await,
        Err(error) if request.method() == Method::GET && !request.uri().path().starts_with("/api") => {
            routes::access_denied_page(&error)
        }
        Err(error) => routes::json(Err::<(), _>(error)),
    };
    let pair = |(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
    response.headers_mut().extend(HEADERS.map(pair));
    response
}

/// Fails unless the request is addressed to this machine and carries the secret. Static assets need no secret. A
/// request that acts must also come from the server's own origin, and have the secret in a header.
fn admit(request: &Request, secret: &str) -> Result<()> {
    let field = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let refuse = |message: &str, hint: &str| Err(Error::new(ErrorCode::NotAllowed, message).hint(hint));

    // This stops DNS rebinding: a page whose domain was pointed at this machine still sends that domain as the host.
    let host = field(header::HOST);
    if !host.parse::<Authority>().is_ok_and(|it| OWN_HOSTS.contains(&it.host().to_lowercase().as_str())) {
        return refuse("this server answers only as 127.0.0.1 or localhost", "open the address that `lyx ui` printed");
    }
    let is_the_secret = |given: &str| bool::from(given.as_bytes().ct_eq(secret.as_bytes()));
    let has_the_secret = is_the_secret(field(header::AUTHORIZATION).strip_prefix("Bearer ").unwrap_or_default());
    if [Method::GET, Method::HEAD].contains(request.method()) {
        let mut in_the_address =
            request.uri().query().unwrap_or_default().split('&').filter_map(|it| it.strip_prefix("secret="));
        if has_the_secret || in_the_address.any(is_the_secret) || routes::is_an_asset(request.uri().path()) {
            return Ok(());
        }
        return refuse("nothing is shown: the secret is missing or wrong", WHOLE_ADDRESS);
    }
    if !field(header::ORIGIN).eq_ignore_ascii_case(&format!("http://{host}")) {
        return refuse("nothing is done: the request is from another origin", "act from this server's own pages");
    }
    if has_the_secret { Ok(()) } else { refuse("nothing is done: the secret is missing or wrong", WHOLE_ADDRESS) }
}
