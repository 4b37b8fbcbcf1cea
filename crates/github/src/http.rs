//! Requests, with their pages, rate limits and errors.

use std::io::Read;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use sys::{Error, ErrorCode, Result, crash};
use ureq::config::RedirectAuthHeaders;
use ureq::http::{self, HeaderMap, Method};

use crate::Token;
use crate::cache::{Cache, Cached};

const TIMEOUT: Duration = Duration::from_secs(60);
const TRIES: u32 = 4;
/// A longer wait is left to the next run.
const LONGEST_WAIT: u64 = 90;
const BODY_LIMIT: u64 = 32 << 20;
const PAGE_SIZE: usize = 100;
const PAGE_LIMIT: u32 = 100;

pub(crate) struct Client {
    agent: ureq::Agent,
    api: String,
    pub token: Option<Token>,
    pub cache: Option<Cache>,
}

pub(crate) struct Answer {
    pub status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Client {
    pub fn new(api: &str, token: Option<Token>) -> Self {
        // A renamed repository redirects within the API, and a job's log to a store that must not get the token.
        let config = sys::http::client(TIMEOUT).redirect_auth_headers(RedirectAuthHeaders::SameHost);
        Self { agent: config.build().into(), api: api.to_owned(), token, cache: None }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.read(path, &self.send(&Method::GET, path, None)?)
    }

    /// All pages of a list, which may stand under a `key` of each.
    pub fn list<T: DeserializeOwned>(&self, path: &str, key: Option<&str>) -> Result<Vec<T>> {
        self.list_if_allowed(path, key)?
    }

    /// The inner error is a refusal for lack of a permission.
    pub fn list_if_allowed<T: DeserializeOwned>(&self, path: &str, key: Option<&str>) -> Result<Result<Vec<T>>> {
        let mut items = Vec::new();
        let joint = if path.contains('?') { '&' } else { '?' };
        for page in 1..=PAGE_LIMIT {
            let answer = self.send(&Method::GET, &format!("{path}{joint}per_page={PAGE_SIZE}&page={page}"), None)?;
            if answer.status == 403 {
                return Ok(self.read(path, &answer));
            }
            let mut body: Value = self.read(path, &answer)?;
            let list = key.and_then(|key| body.get_mut(key).map(Value::take)).unwrap_or(body);
            items.extend(serde_json::from_value::<Vec<T>>(list).map_err(|cause| self.unreadable(path, &cause))?);
            if !answer.has_next() {
                break;
            }
        }
        Ok(Ok(items))
    }

    /// Waits out a short rate limit. After an outage it tries again, unless the request may already have made something.
    pub fn send(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<Answer> {
        let mut tries = 0;
        loop {
            tries += 1;
            let once = || self.once(method, path, body);
            let sent = if body.is_some() { crash::around(format_args!("{method} {path}"), once) } else { once() };
            let backoff = (*method != Method::POST).then_some(1 << (tries - 1));
            let (why, wait) = match sent {
                Ok(answer) => match answer.rate_limit() {
                    Some(wait) => (format!("its rate limit holds for {wait} seconds more"), Some(wait)),
                    None if answer.status >= 500 => (format!("it answers {}", answer.status), backoff),
                    None => return Ok(answer),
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

    /// The JSON of a success, or the error that the answer describes.
    pub fn read<T: DeserializeOwned>(&self, path: &str, answer: &Answer) -> Result<T> {
        if (200..300).contains(&answer.status) {
            return serde_json::from_slice(&answer.body).map_err(|cause| self.unreadable(path, &cause));
        }
        let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let details = details.map(|it| it["message"].as_str().map_or(it.to_string(), String::from));
        let said: Vec<String> = body["message"].as_str().map(String::from).into_iter().chain(details).collect();
        let path = path.split('?').next().unwrap_or(path);
        let said = self.redacted(&said.join("; "));
        let hint = match (answer.status, &self.token) {
            (401, Some(token)) => format!("the token from {} is wrong or has expired; give a new one", token.source),
            (403 | 404, Some(token)) => {
                format!("check the name, and what the token from {} has access to", token.source)
            }
            (401 | 403 | 404, None) => "check the address; if it is private, set GH_TOKEN".to_owned(),
            _ => "mend what GitHub reports".to_owned(),
        };
        let message = format!("{}{path} answers {}: {}", self.api, answer.status, sys::text::shorten(&said, 500));
        Err(Error::new(ErrorCode::Github, message).hint(hint))
    }

    /// What comes from GitHub goes into prompts and the record.
    pub fn redacted(&self, text: &str) -> String {
        self.token.as_ref().map_or(text.to_owned(), |token| text.replace(token.secret(), "[token]")).replace('\0', "")
    }

    fn once(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<Answer, ureq::Error> {
        let mut request = http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.api))
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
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
        let answer = Answer { status: head.status.as_u16(), headers: head.headers, body };
        if let Some(cached) = cached.filter(|_| answer.status == 304) {
            return Ok(Answer { status: 200, body: cached.body.into_bytes(), ..answer });
        }
        if let (Some(cache), Some(etag), 200) = (cache, answer.header("etag"), answer.status)
            && !answer.is_a_full_page()
        {
            cache.put(path, &Cached { etag: etag.to_owned(), body: self.redacted(&answer.text()) });
        }
        Ok(answer)
    }

    fn unreadable(&self, path: &str, cause: &serde_json::Error) -> Error {
        Error::new(ErrorCode::Github, format!("{}{path} does not answer as GitHub does: {cause}", self.api))
            .hint("name the API's address: lyx config github --set api=URL")
    }
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn has_next(&self) -> bool {
        self.header("link").is_some_and(|links| links.contains("rel=\"next\""))
    }

    /// Such a page stays the same when another comes after it, so "not modified" would hide that one.
    fn is_a_full_page(&self) -> bool {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let is_full = |list: &Value| list.as_array().is_some_and(|items| items.len() >= PAGE_SIZE);
        self.has_next() || is_full(&body) || body.as_object().is_some_and(|it| it.values().any(is_full))
    }

    /// The seconds to wait, if this is a refusal for too many requests.
    fn rate_limit(&self) -> Option<u64> {
        if ![403, 429].contains(&self.status) {
            return None;
        }
        let number = |name| self.header(name)?.parse::<u64>().ok();
        let now = u64::try_from(sys::clock::now().as_second()).unwrap_or(0);
        let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
        let unnamed = self.status == 429 || self.text().contains("rate limit");
        number("retry-after").or(reset.map(|reset| reset.saturating_sub(now) + 1)).or(unnamed.then_some(60))
    }
}
