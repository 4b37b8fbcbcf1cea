//! What an agent waits for a person to answer.

use serde_json::Value;

const YES: [&str; 5] = ["yes", "y", "ok", "allow", "sure"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Question {
    pub text: String,
    /// The subagent that asks, if one does.
    pub asker: Option<String>,
    /// The call for which the client shows a dialog. That must be closed before anything is typed.
    pub dialog: Option<Dialog>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Dialog {
    pub call_id: String,
    /// The tool and its input, if the dialog asks for permission.
    wants: Option<(String, Value)>,
}

impl Question {
    pub fn plain(text: String) -> Self {
        Self { text, asker: None, dialog: None }
    }

    pub fn in_dialog(asker: Option<String>, call_id: String, tool: &str, input: &Value) -> Self {
        let (text, wants) = match input["questions"].as_array() {
            Some(questions) => (Vec::from_iter(questions.iter().map(in_words)).join("\n"), None),
            None => (
                format!("May I use {tool} on {}? (yes / no)", sys::text::shorten(&input.to_string(), 300)),
                Some((tool.to_owned(), input.clone())),
            ),
        };
        Self { text, asker, dialog: Some(Dialog { call_id, wants }) }
    }

    /// The call that `answer` permits, if any.
    pub fn granted_by(&self, answer: &str) -> Option<(String, Value)> {
        let is_yes = YES.contains(&answer.trim_end_matches(['.', '!']).to_lowercase().as_str());
        self.dialog.as_ref()?.wants.clone().filter(|_| is_yes)
    }
}

fn in_words(question: &Value) -> String {
    let options = question["options"].as_array().into_iter().flatten().filter_map(|option| option["label"].as_str());
    format!("{} ({})", question["question"].as_str().unwrap_or_default(), Vec::from_iter(options).join(" / "))
}
