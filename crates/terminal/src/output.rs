//! The contract's output, errors and exit codes, in one place.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Map, json};
use sys::{Error, ErrorCode, Result, envelope};

use crate::events;
use crate::screen::Screen;

/// The form in which a command prints its reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Human,
    /// Neither was asked for, and stdout is no terminal: JSON, unless the verb's job is a document.
    Piped,
    Events,
}

/// A verb's result, both as JSON fields for programs and as text for people.
pub struct Reply {
    fields: envelope::JsonFields,
    screen: Screen,
    /// Set when the verb has fields to report and yet did not succeed. `screen` must then say why.
    error: Option<Error>,
    document: Option<Vec<u8>>,
    sequel: Option<Box<dyn FnOnce() -> Result<()>>>,
}

impl Format {
    pub fn events() -> Self {
        events::begin();
        Self::Events
    }

    pub fn choose(json: bool, human: bool) -> Self {
        match (json, human || std::io::stdout().is_terminal()) {
            (true, _) => Self::Json,
            (false, true) => Self::Human,
            (false, false) => Self::Piped,
        }
    }
}

impl Reply {
    /// `fields` must serialize as an object.
    pub fn new(fields: impl Serialize, screen: Screen) -> Result<Self> {
        Ok(Self { fields: envelope::fields(fields)?, screen, error: None, document: None, sequel: None })
    }

    /// Of a verb whose job was a stream.
    pub fn silence() -> Self {
        Self { fields: Map::new(), screen: Screen::default(), error: None, document: Some(Vec::new()), sequel: None }
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.fields.insert(name.to_owned(), json!(value));
        self
    }

    /// Gives a pipe these bytes in place of JSON.
    pub fn piping(self, document: Vec<u8>) -> Self {
        Self { document: Some(document), ..self }
    }

    /// Has `work` done once the reply is printed.
    pub fn then(self, work: impl FnOnce() -> Result<()> + 'static) -> Self {
        Self { sequel: Some(Box::new(work)), ..self }
    }

    pub fn failing(self, error: Option<Error>) -> Self {
        Self { error, ..self }
    }
}

pub fn finish(format: Format, mut result: Result<Reply>) -> ExitCode {
    let sequel = result.as_mut().ok().and_then(|reply| reply.sequel.take());
    let error = match &result {
        Ok(reply) => reply.error.clone(),
        Err(error) => Some(error.clone()),
    };
    let exit = error.as_ref().map_or(0, |error| exit_code(error.code));
    let object =
        |result: Result<Reply>| envelope::build(result.map(|reply| reply.fields).unwrap_or_default(), error.as_ref());
    // A reader that has gone away is not a fault of the command's.
    let _ = match (format, result) {
        (Format::Human, Ok(reply)) => write!(std::io::stdout(), "{}", reply.screen),
        (Format::Human, Err(error)) => write!(std::io::stderr(), "{}", Screen::for_stderr().error(&error)),
        (Format::Piped, Ok(Reply { document: Some(bytes), .. })) => std::io::stdout().write_all(&bytes),
        (Format::Json | Format::Piped, result) => writeln!(std::io::stdout(), "{}", object(result)),
        (Format::Events, result) => {
            events::end(exit, object(result));
            Ok(())
        }
    };
    sequel.and_then(|work| work().err()).map_or(ExitCode::from(exit), |error| finish(Format::Human, Err(error)))
}

/// Leaves at once, as a shell reports Ctrl-C.
pub fn quit() -> ! {
    let error = Error::new(ErrorCode::Paused, "interrupted, without waiting for a pause").hint("lyx run goes on");
    events::end(130, envelope::build(Map::from_iter([("state".to_owned(), json!("interrupted"))]), Some(&error)));
    std::process::exit(130)
}

/// Reports what clap found in the command line `words`, which may be a request for help.
pub fn usage(error: &clap::Error, words: &[OsString]) -> ExitCode {
    let has = |flag: &str| words.iter().take_while(|word| *word != "--").any(|word| word == flag);
    let rendered = error.render().to_string();
    let text = git::without_secrets(&rendered);
    let format = if has("--events") { Format::events() } else { Format::choose(has("--json"), has("--human")) };
    if !error.use_stderr() || format == Format::Human {
        let _ =
            if error.use_stderr() && text != rendered { write!(std::io::stderr(), "{text}") } else { error.print() };
        return ExitCode::from(if error.use_stderr() { exit_code(ErrorCode::Usage) } else { 0 });
    }
    let message = match text.strip_prefix("error: ") {
        Some(rest) => {
            rest.split("\n\nUsage:").next().unwrap_or(rest).split("\n\nFor more").next().unwrap_or(rest).trim()
        }
        None => "a command is missing",
    };
    finish(format, Err(Error::new(ErrorCode::Usage, message).hint("add --help to see what can be given")))
}

fn exit_code(code: ErrorCode) -> u8 {
    match code {
        ErrorCode::Usage | ErrorCode::Drift | ErrorCode::Critical => 2,
        ErrorCode::Waiting | ErrorCode::Blocked => 3,
        ErrorCode::Paused => 4,
        _ => 1,
    }
}
