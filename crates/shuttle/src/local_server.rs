//! Talking to the server of a local model: Ollama, or one with an API like OpenAI's.

use std::time::Duration;

use formats::answer::CUT_OFF;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sys::http::StatusCode;
use sys::{Error, ErrorCode, Result};

use crate::TokenUsage;

/// The address of the user's own model server, with the model to ask there.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalModelServer {
    /// A URL that ends in `/v1` is taken for an API like OpenAI's, and any other for Ollama's.
    pub url: String,
    pub model: Option<String>,
    /// The size of the model's context in tokens, for the prompt and the answer together.
    pub context: u32,
}

impl LocalModelServer {
    /// Returns the model's name. Fails if none is set.
    pub(crate) fn model(&self) -> Result<&str> {
        self.model.as_deref().ok_or_else(|| {
            Error::new(ErrorCode::BadConfig, "the engine `local` is to write cards, and no model is named")
                .hint("lyx config local --set model=NAME")
        })
    }

    /// Checks that the server answers and, if it is Ollama, that it has the model.
    pub(crate) fn check_usable(&self) -> Result<()> {
        let model = self.model()?;
        let timeout = Duration::from_secs(20);
        if self.is_like_openai() {
            let get = |url: String| sys::http::model_server_client(&self.url, timeout).get(url).call();
            get(self.address("/models")).map_err(|error| self.unreachable(&error))?;
            let root = self.address("").trim_end_matches("/v1").to_owned();
            if get(format!("{root}/api/version")).is_ok_and(|answer| answer.status().is_success()) {
                let root = git::without_secrets(&root);
                log::warn!("behind /v1, Ollama cuts long prompts short; use: lyx config local --set url={root}");
            }
            return Ok(());
        }
        let asked = sys::http::post_json(&self.address("/api/show"), &json!({ "model": model }), None, timeout);
        match asked.map_err(|error| self.unreachable(&error))? {
            (status, body) if status == 404 => Err(self
                .failure(&sys::http::error_message_in(&body).unwrap_or(status.to_string()))
                .hint(format!("ollama pull {}", shell_words::quote(model)))
                .hint("for another kind of server, end its `url` in /v1")),
            _ => Ok(()),
        }
    }

    /// Returns the model's answer to `prompt`, and the tokens used. An answer that was cut off ends in [`CUT_OFF`].
    pub(crate) fn chat(&self, prompt: &str, key: Option<&str>, timeout: Duration) -> Result<(String, TokenUsage)> {
        let mut request =
            json!({ "model": self.model()?, "messages": [{ "role": "user", "content": prompt }], "stream": false });
        let (body, text, reason, input, output): (Value, _, _, _, _);
        if self.is_like_openai() {
            request["temperature"] = 0.into();
            request["max_tokens"] = (self.context / 2).into();
            body = self.post_chat_completion(request, key, timeout)?;
            text = &body["choices"][0]["message"]["content"];
            reason = &body["choices"][0]["finish_reason"];
            input = &body["usage"]["prompt_tokens"];
            output = &body["usage"]["completion_tokens"];
        } else {
            // Left to itself, Ollama drops the start of a prompt that is longer than its own small context.
            request["options"] = json!({ "temperature": 0, "num_ctx": self.context, "num_predict": self.context / 2 });
            // Thinking would use up the half of the context that is left for the answer.
            request["think"] = false.into();
            body = self.post("/api/chat", &request, key, timeout)?;
            text = &body["message"]["content"];
            reason = &body["done_reason"];
            input = &body["prompt_eval_count"];
            output = &body["eval_count"];
        }
        let is_cut_off = reason == "length";
        let text =
            text.as_str().or(is_cut_off.then_some("")).ok_or_else(|| self.failure("its answer has no message"))?;
        let [input_tokens, output_tokens] = [input, output].map(|count| count.as_u64().unwrap_or_default());
        Ok((
            format!("{text}\n{}", if is_cut_off { CUT_OFF } else { "" }),
            TokenUsage { input_tokens, output_tokens, ..TokenUsage::default() },
        ))
    }

    /// Posts a request to an API like OpenAI's. OpenAI's own reasoning models refuse `temperature`, and know
    /// `max_tokens` by a name that other servers ignore, so a parameter that is refused is changed for another try.
    fn post_chat_completion(&self, mut request: Value, key: Option<&str>, timeout: Duration) -> Result<Value> {
        loop {
            let (status, body) = self.send("/chat/completions", &request, key, timeout)?;
            let refused = body["error"]["param"].as_str().filter(|name| ["max_tokens", "temperature"].contains(name));
            let Some(value) = refused.and_then(|name| request.as_object_mut()?.remove(name)) else {
                return self.require_success(status, body);
            };
            if refused == Some("max_tokens") {
                request["max_completion_tokens"] = value;
            }
        }
    }

    fn post(&self, path: &str, body: &Value, key: Option<&str>, timeout: Duration) -> Result<Value> {
        let (status, body) = self.send(path, body, key, timeout)?;
        self.require_success(status, body)
    }

    fn send(&self, path: &str, body: &Value, key: Option<&str>, timeout: Duration) -> Result<(StatusCode, Value)> {
        sys::http::post_json(&self.address(path), body, key, timeout).map_err(|error| self.unreachable(&error))
    }

    fn require_success(&self, status: StatusCode, body: Value) -> Result<Value> {
        if status.is_success() {
            return Ok(body);
        }
        Err(self.failure(&format!("{status}: {}", sys::http::error_message_in(&body).unwrap_or_default())))
    }

    fn is_like_openai(&self) -> bool {
        self.address("").ends_with("/v1")
    }

    fn address(&self, path: &str) -> String {
        format!("{}{path}", self.url.trim_end_matches('/'))
    }

    fn unreachable(&self, error: &impl ToString) -> Error {
        self.failure(&error.to_string()).hint("start the server, or: lyx config local --set url=URL")
    }

    fn failure(&self, why: &str) -> Error {
        Error::new(
            ErrorCode::Client,
            git::without_secrets(&format!("cannot use the local model at {}: {why}", self.url)),
        )
    }
}
