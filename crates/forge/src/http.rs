//! Requests to a git host's JSON API, with their pages, retries, rate limits, cache and errors.

use std::io::Read;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use sys::{Error, ErrorCode, Result, crash};
use ureq::config::RedirectAuthHeaders;
use ureq::http::{self, HeaderMap, Method};

use crate::cache::{CachedResponse, ResponseCache};
use crate::token::Token;

const TIMEOUT: Duration = Duration::from_secs(60);
const TRIES: u32 = 4;
/// The most seconds to wait before another try. A longer wait is left to the next run.
const LONGEST_WAIT: u64 = 90;
/// The most bytes that are read of a response's body.
const BODY_LIMIT: u64 = 32 << 20;
const PAGE_SIZE: usize = 100;
/// The most pages that are read of one list.
const PAGE_LIMIT: u32 = 100;

/// One kind of git host's HTTP conventions: its fixed headers, its page-size parameter, its format of errors, and how
/// it signals a rate limit.
pub(crate) struct ApiDialect {
    /// The name of the kind of host, for messages.
    pub product: &'static str,
    /// The names and values of the headers that every request has.
    pub headers: &'static [(&'static str, &'static str)],
    /// The query parameter that sets how many items a page of a list has.
    pub page_size_parameter: &'static str,
    /// The environment variable that a hint tells a user without a token to set.
    pub token_variable: &'static str,
    /// Returns the messages in the JSON body of an error.
    pub error_messages: fn(&Value) -> Vec<String>,
    /// Returns the seconds to wait, if the response is a refusal for too many requests.
    pub rate_limit_wait: fn(&ApiResponse) -> Option<u64>,
}

/// An HTTP client for the JSON API of one git host. Its methods take paths below the API's root.
pub(crate) struct ApiClient {
    agent: ureq::Agent,
    dialect: &'static ApiDialect,
    /// The root URL of the API.
    api: String,
    token: Option<Token>,
    cache: Option<ResponseCache>,
}

/// An HTTP response from a git host, with its body read.
pub(crate) struct ApiResponse {
    pub status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl ApiClient {
    pub fn new(dialect: &'static ApiDialect, api: &str, token: Option<Token>, cache: Option<ResponseCache>) -> Self {
        // A renamed repository redirects within the API, and a job's log to a store that must not get the token.
        let config = sys::http::client(TIMEOUT).redirect_auth_headers(RedirectAuthHeaders::SameHost);
        Self { agent: config.build().into(), dialect, api: api.to_owned(), token, cache }
    }

    /// Returns where the token was found, if there is one.
    pub fn token_source(&self) -> Option<&'static str> {
        self.token.as_ref().map(|token| token.source)
    }

    /// Returns the JSON at `path`.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.parse(path, &self.send(&Method::GET, path, None)?)
    }

    /// Sends `body` to `path`, and returns the JSON of the response.
    pub fn write<T: DeserializeOwned>(&self, method: &Method, path: &str, body: &Value) -> Result<T> {
        self.parse(path, &self.send(method, path, Some(body))?)
    }

    /// Returns the items on all pages of a list. `key` names the field of a page that holds them, where a page is an
    /// object.
    pub fn list<T: DeserializeOwned>(&self, path: &str, key: Option<&str>) -> Result<Vec<T>> {
        self.list_if_allowed(path, key)?
    }

    /// As [`list`](Self::list), but a refusal for lack of a permission is the inner error.
    pub fn list_if_allowed<T: DeserializeOwned>(&self, path: &str, key: Option<&str>) -> Result<Result<Vec<T>>> {
        let mut items = Vec::new();
        let separator = if path.contains('?') { '&' } else { '?' };
        let size_parameter = self.dialect.page_size_parameter;
        for page in 1..=PAGE_LIMIT {
            let page_path = format!("{path}{separator}{size_parameter}={PAGE_SIZE}&page={page}");
            let response = self.send(&Method::GET, &page_path, None)?;
            if response.status == 403 {
                return Ok(self.parse(path, &response));
            }
            let mut body: Value = self.parse(path, &response)?;
            let list = key.and_then(|key| body.get_mut(key).map(Value::take)).unwrap_or(body);
            items.extend(serde_json::from_value::<Vec<T>>(list).map_err(|cause| self.unreadable(path, &cause))?);
            if !response.has_next_page() {
                break;
            }
        }
        Ok(Ok(items))
    }

    /// Sends a request, and returns the response even if it is a refusal. A short rate limit is waited out. After an
    /// outage the request is sent again, unless it is a POST, which may already have made something.
    pub fn send(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<ApiResponse> {
        let mut tries = 0;
        loop {
            tries += 1;
            let once = || self.send_once(method, path, body);
            let sent = if body.is_some() { crash::around(format_args!("{method} {path}"), once) } else { once() };
            let backoff = (*method != Method::POST).then_some(1 << (tries - 1));
            let (why, wait) = match sent {
                Ok(response) => match (self.dialect.rate_limit_wait)(&response) {
                    Some(wait) => (format!("its rate limit holds for {wait} seconds more"), Some(wait)),
                    None if response.status >= 500 => (format!("it answers {}", response.status), backoff),
                    None => return Ok(response),
                },
                Err(cause) => (cause.to_string(), backoff),
            };
            let message = format!("cannot use {}: {why}", self.api);
            let Some(wait) = wait.filter(|wait| *wait <= LONGEST_WAIT && tries < TRIES) else {
                return Err(Error::new(ErrorCode::Remote, message).hint("check the network, or wait"));
            };
            log::info!("{message}; trying again");
            std::thread::sleep(Duration::from_secs(wait));
        }
    }

    /// Returns the JSON of a successful response, or the error that any other response describes.
    pub fn parse<T: DeserializeOwned>(&self, path: &str, response: &ApiResponse) -> Result<T> {
        if (200..300).contains(&response.status) {
            return serde_json::from_slice(&response.body).map_err(|cause| self.unreadable(path, &cause));
        }
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let path = path.split('?').next().unwrap_or(path);
        let reported = self.redacted(&(self.dialect.error_messages)(&body).join("; "));
        let hint = match (response.status, &self.token) {
            (401, Some(token)) => format!("the token from {} is wrong or has expired; give a new one", token.source),
            (403 | 404, Some(token)) => {
                format!("check the name, and what the token from {} has access to", token.source)
            }
            (401 | 403 | 404, None) => {
                format!("check the address; if it is private, set {}", self.dialect.token_variable)
            }
            _ => format!("mend what {} reports", self.dialect.product),
        };
        let message = format!("{}{path} answers {}: {}", self.api, response.status, sys::text::shorten(&reported, 500));
        Err(Error::new(ErrorCode::Github, message).hint(hint))
    }

    /// Returns `text` without the token and without NUL characters, since a host's text goes into prompts and the
    /// weft.
    pub fn redacted(&self, text: &str) -> String {
        self.token.as_ref().map_or(text.to_owned(), |token| text.replace(token.secret(), "[token]")).replace('\0', "")
    }

    /// Sends a request with no retry. A "not modified" response is returned as a success, with the cached body.
    fn send_once(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<ApiResponse, ureq::Error> {
        let mut request = http::Request::builder().method(method).uri(format!("{}{path}", self.api));
        for (name, value) in self.dialect.headers {
            request = request.header(*name, *value);
        }
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {}", token.secret()));
        }
        let cache = self.cache.as_ref().filter(|_| method == Method::GET);
        let cached = cache.and_then(|cache| cache.get(path));
        if let Some(cached) = &cached {
            request = request.header("if-none-match", &cached.etag);
        }
        let (head, content) = match body {
            Some(body) => self.agent.run(request.header("content-type", "application/json").body(body.to_string())?)?,
            None => self.agent.run(request.body(())?)?,
        }
        .into_parts();
        let mut body = Vec::new();
        content.into_reader().take(BODY_LIMIT).read_to_end(&mut body)?;
        let response = ApiResponse { status: head.status.as_u16(), headers: head.headers, body };
        if let Some(cached) = cached.filter(|_| response.status == 304) {
            return Ok(ApiResponse { status: 200, body: cached.body.into_bytes(), ..response });
        }
        if let (Some(cache), Some(etag), 200) = (cache, response.header("etag"), response.status)
            && !response.is_a_full_page()
        {
            cache.put(path, &CachedResponse { etag: etag.to_owned(), body: self.redacted(&response.text()) });
        }
        Ok(response)
    }

    /// Returns the error for a successful response whose JSON has another shape than was expected.
    fn unreadable(&self, path: &str, cause: &serde_json::Error) -> Error {
        let product = self.dialect.product;
        Error::new(ErrorCode::Github, format!("{}{path} does not answer as {product} does: {cause}", self.api))
            .hint("name the API's address: lyx config github --set api=URL")
    }
}

impl ApiResponse {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn has_next_page(&self) -> bool {
        self.header("link").is_some_and(|links| links.contains("rel=\"next\""))
    }

    /// Whether the body is a page of a list with no room for another item. Such a page must not be cached: it stays the
    /// same when a new page comes after it, so "not modified" would hide the new page.
    fn is_a_full_page(&self) -> bool {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let is_full = |list: &Value| list.as_array().is_some_and(|items| items.len() >= PAGE_SIZE);
        self.has_next_page() || is_full(&body) || body.as_object().is_some_and(|it| it.values().any(is_full))
    }
}
