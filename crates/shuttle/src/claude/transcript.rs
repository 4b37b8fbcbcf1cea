//! Token counts from Claude Code's transcripts. Their format is the client's own, so a line that cannot be read is
//! passed over.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::Usage;

pub(super) struct Transcript {
    pub path: PathBuf,
    /// The messages of a resumed conversation, which an earlier step has counted.
    counted: HashMap<String, Usage>,
}

#[derive(Deserialize)]
struct Line {
    message: Message,
}

#[derive(Deserialize)]
struct Message {
    id: String,
    usage: Usage,
}

impl Transcript {
    pub fn from_now_on(path: PathBuf) -> Self {
        Self { counted: messages(&path), path }
    }

    pub fn usage(&self) -> Usage {
        messages(&self.path).into_iter().filter(|(id, _)| !self.counted.contains_key(id)).map(|(_, usage)| usage).sum()
    }
}

/// By id, since each content block repeats its message's usage, and a subagent's file repeats its parent's messages.
fn messages(transcript: &Path) -> HashMap<String, Usage> {
    let subagents = transcript.with_extension("").join("subagents");
    let files =
        sys::fs::files_below(&subagents).chain([transcript.to_owned()]).filter_map(|path| File::open(path).ok());
    let lines = files.flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    lines
        .filter_map(|line| serde_json::from_slice(&line).ok())
        .map(|Line { message }| (message.id, message.usage))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(id: &str, tokens: u64) -> String {
        format!(
            "{{\"message\": {{\"id\": \"{id}\", \"usage\": {{\"input_tokens\": {tokens}, \"output_tokens\": 1}}}}}}\n"
        )
    }

    #[test]
    fn each_message_counts_once_and_only_in_the_step_that_sent_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("session.jsonl");
        sys::fs::write(&path, line("before", 1000)).unwrap();
        let transcript = Transcript::from_now_on(path.clone());

        sys::fs::write(&path, [line("before", 1000), line("a", 10), "{cut\n".into(), line("a", 10)].concat()).unwrap();
        sys::fs::write(&folder.path().join("session/subagents/agent-1.jsonl"), line("a", 10) + &line("b", 5)).unwrap();
        assert_eq!(transcript.usage(), Usage { input_tokens: 15, output_tokens: 2, ..Usage::default() });
    }
}
