//! Following a session's logs as they grow, and counting each response in them once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::client::{AgentClient, LogEvent, ProviderFailure};
use crate::{TokenUsage, TokensByModel};

/// A reader that follows the log files of a client's session and of its subagents, and counts the tokens in them.
pub(super) struct SessionLogs {
    client: &'static dyn AgentClient,
    /// How many bytes of each log have been read.
    offsets: BTreeMap<PathBuf, u64>,
    /// The session's own logs, as opposed to its subagents'.
    own: Vec<PathBuf>,
    /// The logs whose agent is between two turns.
    idle: HashSet<PathBuf>,
    /// The ids of the responses that an earlier step has counted, in a session that is resumed or forked.
    counted: HashSet<String>,
    /// The model and usage of each response. They are kept by id, since each content block repeats its message's usage,
    /// and a subagent's log repeats its parent's messages.
    responses: HashMap<String, (String, TokenUsage)>,
    /// The model of the last response in the session's own log.
    last_model: String,
    /// The cause and the message of the session's own last request, if that has failed.
    pub last_failure: Option<(ProviderFailure, String)>,
}

impl SessionLogs {
    pub fn new(client: &'static dyn AgentClient) -> Self {
        Self {
            client,
            offsets: Default::default(),
            own: Default::default(),
            idle: Default::default(),
            counted: Default::default(),
            responses: Default::default(),
            last_model: Default::default(),
            last_failure: Default::default(),
        }
    }

    /// Follows the session's `log` from its present end. `source` is the id of the session that it resumes or forks.
    pub fn begin(&mut self, log: &Path, source: Option<&str>) {
        if self.own.iter().any(|known| known == log) {
            return;
        }
        self.own.push(log.to_owned());
        // A fork's log may get its source's messages only along with its own first message.
        let source = source.into_iter().flat_map(|session| self.client.possible_logs_of(session, log));
        for file in [log.to_owned()].into_iter().chain(source).chain(self.client.subagent_logs(log)) {
            let mut offset = 0;
            for event in self.read_events(&file, &mut offset) {
                if let LogEvent::Response { id, model, .. } = event {
                    self.counted.insert(id);
                    self.last_model = model.unwrap_or_else(|| self.last_model.clone());
                }
            }
            if file.starts_with(log.with_extension("")) || file == log {
                self.offsets.insert(file, offset);
            }
        }
    }

    pub fn follow_subagent(&mut self, log: PathBuf) {
        self.offsets.entry(log).or_default();
    }

    /// Returns the events logged since the last call, except those that this reader handles itself. Returns `None` if
    /// no log has grown.
    pub fn read_new_events(&mut self) -> Option<Vec<LogEvent>> {
        for log in Vec::from_iter(self.own.iter().flat_map(|log| self.client.subagent_logs(log))) {
            self.follow_subagent(log);
        }
        let mut new_events = Vec::new();
        let mut offsets = self.offsets.clone();
        for (log, offset) in &mut offsets {
            for event in self.read_events(log, offset) {
                let is_own = self.own.contains(log);
                self.last_failure.take_if(|_| is_own && matches!(event, LogEvent::Response { .. }));
                match event {
                    LogEvent::Response { id, .. } if self.counted.contains(&id) => {}
                    LogEvent::Response { id, model, usage } => {
                        let model = model.unwrap_or_else(|| self.last_model.clone());
                        if is_own {
                            self.last_model.clone_from(&model);
                        }
                        self.responses.insert(id, (model, usage));
                    }
                    LogEvent::Turn { is_over: true } => drop(self.idle.insert(log.clone())),
                    LogEvent::Turn { is_over: false } => drop(self.idle.remove(log)),
                    // A subagent's failure is its parent's to deal with.
                    LogEvent::TurnFailed(..) | LogEvent::RequestFailed(..) if !is_own => {}
                    LogEvent::RequestFailed(cause, message) => self.last_failure = Some((cause, message)),
                    other => new_events.push(other),
                }
            }
        }
        (std::mem::replace(&mut self.offsets, offsets) != self.offsets).then_some(new_events)
    }

    /// Whether a subagent is in the middle of a turn. The answer is right only for a client that logs the ends of
    /// turns.
    pub fn has_busy_subagent(&self) -> bool {
        self.offsets.keys().any(|log| !self.own.contains(log) && !self.idle.contains(log))
    }

    pub fn tokens(&self) -> TokensByModel {
        self.responses.values().cloned().collect()
    }

    /// Reads the whole lines from `offset` on, and moves `offset` past them.
    fn read_events(&self, log: &Path, offset: &mut u64) -> Vec<LogEvent> {
        let mut events = Vec::new();
        let mut line = Vec::new();
        let Ok(mut file) = File::open(log).map(BufReader::new) else { return events };
        let is_there = file.seek(SeekFrom::Start(*offset)).is_ok();
        while is_there && file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            *offset += line.len() as u64;
            events.extend(serde_json::from_slice(&line).iter().flat_map(|line| self.client.read_log_line(line)));
            line.clear();
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(id: &str, tokens: u64) -> String {
        let usage = serde_json::json!({ "input_tokens": tokens, "output_tokens": 1 });
        format!("{}\n", serde_json::json!({ "message": { "id": id, "model": "m", "usage": usage } }))
    }

    #[test]
    fn each_response_counts_once_and_only_in_the_step_that_asked_for_it() {
        let folder = tempfile::tempdir().unwrap();
        let here = folder.path().join("here");
        let there = folder.path().join("there");
        let write = |name: &str, lines: &[String]| sys::fs::write(&here.join(name), lines.concat()).unwrap();
        sys::fs::write(&there.join("source.jsonl"), line("copied", 1000)).unwrap();
        write("own.jsonl", &[line("before", 1000)]);
        let mut logs =
            SessionLogs::new(crate::ClientName::all().find(|name| name.as_str() == "claude").unwrap().client());
        logs.begin(&here.join("own.jsonl"), Some("source"));

        let mut lines = vec![line("before", 1000), line("copied", 1000), line("a", 10), "{cut\n".into(), line("a", 10)];
        write("own.jsonl", &[lines.concat(), line("c", 100).replace("}\n", "")]);
        write("own/subagents/agent-1.jsonl", &[line("a", 10), line("b", 5)]);
        assert_eq!((logs.read_new_events(), logs.read_new_events()), (Some(Vec::new()), None));
        assert_eq!(logs.tokens().usage(), TokenUsage { input_tokens: 15, output_tokens: 2, ..TokenUsage::default() });

        lines.push(line("c", 100));
        write("own.jsonl", &lines);
        logs.read_new_events();
        assert_eq!(logs.tokens().usage().input_tokens, 115);
    }
}
