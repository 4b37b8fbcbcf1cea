//! A question that an agent waits for a person to answer.

use serde_json::Value;

const YES: [&str; 5] = ["yes", "y", "ok", "allow", "sure"];

/// A question, or a request for permission, that an agent waits for a person to answer.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct OpenQuestion {
    pub text: String,
    /// The id of the subagent that asks, or `None` for the main agent.
    pub asker: Option<String>,
    /// The dialog in which the client shows the question, if any. It must be closed before anything is typed.
    pub dialog: Option<ClientDialog>,
}

/// A dialog that a client shows for a tool call, to ask the user a question or for permission.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ClientDialog {
    pub call_id: String,
    /// The tool and its input, if the dialog asks for permission.
    requested_call: Option<(String, Value)>,
}

impl OpenQuestion {
    /// Returns a question that the main agent has asked in words, with no dialog.
    pub fn plain(text: String) -> Self {
        Self { text, asker: None, dialog: None }
    }

    pub fn in_dialog(asker: Option<String>, call_id: String, tool: &str, input: &Value) -> Self {
        let (text, requested_call) = match input["questions"].as_array() {
            Some(questions) => (Vec::from_iter(questions.iter().map(with_its_options)).join("\n"), None),
            None => (
                format!("May I use {tool} on {}? (yes / no)", sys::text::shorten(&input.to_string(), 300)),
                Some((tool.to_owned(), input.clone())),
            ),
        };
        Self { text, asker, dialog: Some(ClientDialog { call_id, requested_call }) }
    }

    /// Returns the tool and the input of the call that `answer` permits, if it permits one.
    pub fn granted_by(&self, answer: &str) -> Option<(String, Value)> {
        let is_yes = YES.contains(&answer.trim_end_matches(['.', '!']).to_lowercase().as_str());
        self.dialog.as_ref()?.requested_call.clone().filter(|_| is_yes)
    }
}

fn with_its_options(question: &Value) -> String {
    let options = question["options"].as_array().into_iter().flatten().filter_map(|option| option["label"].as_str());
    format!("{} ({})", question["question"].as_str().unwrap_or_default(), Vec::from_iter(options).join(" / "))
}
