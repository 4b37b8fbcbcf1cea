//! Following a session's logs as they grow, and counting each response in them once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::client::{Client, Entry, Refusal};
use crate::{Tokens, Usage};

pub(super) struct Logs {
    client: Client,
    /// How far each has been read.
    offsets: BTreeMap<PathBuf, u64>,
    /// The session's own, as against its subagents'.
    own: Vec<PathBuf>,
    /// Those of the subagents that are between two turns.
    idle: HashSet<PathBuf>,
    /// The responses of a conversation that is resumed or copied, which an earlier step has counted.
    counted: HashSet<String>,
    /// By id, since each content block repeats its message's usage, and a subagent's log repeats its parent's messages.
    responses: HashMap<String, (String, Usage)>,
    /// Of the session's own last request, if that has failed.
    pub last_failure: Option<(Refusal, String)>,
}

impl Logs {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            offsets: Default::default(),
            own: Default::default(),
            idle: Default::default(),
            counted: Default::default(),
            responses: Default::default(),
            last_failure: Default::default(),
        }
    }

    /// Follows the session's `log` from here on. `source` is the session that it goes on from.
    pub fn begin(&mut self, log: &Path, source: Option<&str>) {
        if self.own.iter().any(|known| known == log) {
            return;
        }
        self.own.push(log.to_owned());
        // A copy may get its source's messages only with its first own.
        let source = source.into_iter().flat_map(|session| self.client.logs_of(session, log));
        for file in [log.to_owned()].into_iter().chain(source).chain(self.client.subagent_logs(log)) {
            let mut offset = 0;
            let responses = self.entries(&file, &mut offset).into_iter();
            self.counted
                .extend(responses.filter_map(|it| if let Entry::Response { id, .. } = it { Some(id) } else { None }));
            if file.starts_with(log.with_extension("")) || file == log {
                self.offsets.insert(file, offset);
            }
        }
    }

    pub fn follow_subagent(&mut self, log: PathBuf) {
        self.offsets.entry(log).or_default();
    }

    /// What has been logged since the last call, without the responses; `None` if no log has grown.
    pub fn news(&mut self) -> Option<Vec<Entry>> {
        for log in Vec::from_iter(self.own.iter().flat_map(|log| self.client.subagent_logs(log))) {
            self.follow_subagent(log);
        }
        let mut news = Vec::new();
        let mut offsets = self.offsets.clone();
        for (log, offset) in &mut offsets {
            for entry in self.entries(log, offset) {
                let is_own = self.own.contains(log);
                self.last_failure.take_if(|_| is_own && matches!(entry, Entry::Response { .. }));
                match entry {
                    Entry::Response { id, .. } if self.counted.contains(&id) => {}
                    Entry::Response { id, model, usage } => drop(self.responses.insert(id, (model, usage))),
                    Entry::Turn { is_over: true } => drop(self.idle.insert(log.clone())),
                    Entry::Turn { is_over: false } => drop(self.idle.remove(log)),
                    // A subagent's failure is its parent's to deal with.
                    Entry::TurnFailed(..) | Entry::RequestFailed(..) if !is_own => {}
                    Entry::RequestFailed(cause, said) => self.last_failure = Some((cause, said)),
                    other => news.push(other),
                }
            }
        }
        (std::mem::replace(&mut self.offsets, offsets) != self.offsets).then_some(news)
    }

    /// Only Codex logs the ends of turns.
    pub fn has_busy_subagent(&self) -> bool {
        self.offsets.keys().any(|log| !self.own.contains(log) && !self.idle.contains(log))
    }

    pub fn tokens(&self) -> Tokens {
        self.responses.values().cloned().collect()
    }

    /// Reads the whole lines from `offset` on, and moves it past them.
    fn entries(&self, log: &Path, offset: &mut u64) -> Vec<Entry> {
        let mut entries = Vec::new();
        let mut line = Vec::new();
        let Ok(mut file) = File::open(log).map(BufReader::new) else { return entries };
        let is_there = file.seek(SeekFrom::Start(*offset)).is_ok();
        while is_there && file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            *offset += line.len() as u64;
            entries.extend(serde_json::from_slice(&line).iter().flat_map(|line| self.client.read(line)));
            line.clear();
        }
        entries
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
        let mut logs = Logs::new(Client::Claude);
        logs.begin(&here.join("own.jsonl"), Some("source"));

        let mut lines = vec![line("before", 1000), line("copied", 1000), line("a", 10), "{cut\n".into(), line("a", 10)];
        write("own.jsonl", &[lines.concat(), line("c", 100).replace("}\n", "")]);
        write("own/subagents/agent-1.jsonl", &[line("a", 10), line("b", 5)]);
        assert_eq!((logs.news(), logs.news()), (Some(Vec::new()), None));
        assert_eq!(logs.tokens().usage(), Usage { input_tokens: 15, output_tokens: 2, ..Usage::default() });

        lines.push(line("c", 100));
        write("own.jsonl", &lines);
        logs.news();
        assert_eq!(logs.tokens().usage().input_tokens, 115);
    }
}
