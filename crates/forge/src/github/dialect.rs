//! What is particular to GitHub in a request and a response: its headers, its errors and its rate limits.

use serde_json::Value;

use crate::http::{ApiDialect, ApiResponse};

pub(super) const DIALECT: ApiDialect = ApiDialect {
    product: "GitHub",
    headers: &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")],
    page_size_parameter: "per_page",
    token_variable: "GH_TOKEN",
    error_messages,
    rate_limit_wait,
};

fn error_messages(body: &Value) -> Vec<String> {
    let details = body["errors"].as_array().into_iter().flatten();
    let details = details.map(|it| it["message"].as_str().map_or(it.to_string(), String::from));
    body["message"].as_str().map(String::from).into_iter().chain(details).collect()
}

fn rate_limit_wait(response: &ApiResponse) -> Option<u64> {
    if ![403, 429].contains(&response.status) {
        return None;
    }
    let number = |name| response.header(name)?.parse::<u64>().ok();
    let now = u64::try_from(sys::clock::now().as_second()).unwrap_or(0);
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let is_limited = response.status == 429 || response.text().contains("rate limit");
    number("retry-after").or(reset.map(|reset| reset.saturating_sub(now) + 1)).or(is_limited.then_some(60))
}
