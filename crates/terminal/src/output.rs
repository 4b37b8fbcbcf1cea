//! Printing a command's reply or error, and choosing its exit code, as `specs/output.md` specifies.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Map, json};
use sys::{Error, ErrorCode, Result, envelope};

use crate::events;
use crate::screen::ScreenText;

/// The form in which a command prints its reply: as JSON, as text for people, or as a stream of events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    /// One JSON object, as `--json` asks.
    Json,
    /// Text for people, as `--human` asks. It is the default on a terminal.
    Human,
    /// The default when stdout is no terminal: JSON, unless the reply has a document for a pipe, such as a diff.
    Piped,
    /// A line of JSON for each event, as `--events` asks. The last line has the reply.
    Events,
}

/// The result of a command, both as JSON fields for programs and as text for people. [`print_result`] prints one of the
/// two.
pub struct CommandReply {
    fields: envelope::JsonFields,
    screen: ScreenText,
    /// Set when the verb has fields to report and yet did not succeed. `screen` must then say why.
    error: Option<Error>,
    /// What is printed in place of the JSON in the format [`OutputFormat::Piped`].
    document: Option<Vec<u8>>,
    /// Work to do after the reply is printed.
    follow_up: Option<Box<dyn FnOnce() -> Result<()>>>,
}

impl OutputFormat {
    /// Turns the event stream on, and returns [`Self::Events`].
    pub fn start_events() -> Self {
        events::begin();
        Self::Events
    }

    /// Returns the format for the flags `--json` and `--human`, and for whether stdout is a terminal.
    pub fn choose(json: bool, human: bool) -> Self {
        match (json, human || std::io::stdout().is_terminal()) {
            (true, _) => Self::Json,
            (false, true) => Self::Human,
            (false, false) => Self::Piped,
        }
    }
}

impl CommandReply {
    /// Makes a successful reply of the JSON `fields`, which must serialize as an object, and the text `screen`.
    pub fn new(fields: impl Serialize, screen: ScreenText) -> Result<Self> {
        Ok(Self { fields: envelope::fields(fields)?, screen, error: None, document: None, follow_up: None })
    }

    /// Returns a reply that prints nothing unless `--json` is given, for a verb that has written to stdout itself.
    pub fn silent() -> Self {
        Self {
            fields: Map::new(),
            screen: ScreenText::default(),
            error: None,
            document: Some(Vec::new()),
            follow_up: None,
        }
    }

    /// Adds a JSON field.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.fields.insert(name.to_owned(), json!(value));
        self
    }

    /// Sets the bytes that are printed in place of the JSON when stdout is no terminal and no format was asked for.
    pub fn with_piped_document(self, document: Vec<u8>) -> Self {
        Self { document: Some(document), ..self }
    }

    /// Sets `work` to be done after the reply is printed. If it fails, its error goes to stderr and sets the exit code.
    pub fn with_follow_up(self, work: impl FnOnce() -> Result<()> + 'static) -> Self {
        Self { follow_up: Some(Box::new(work)), ..self }
    }

    /// Marks the reply as failed if `error` is `Some`. The error goes into the JSON and sets the exit code, but is not
    /// added to the text for people.
    pub fn with_error(self, error: Option<Error>) -> Self {
        Self { error, ..self }
    }
}

/// Prints a verb's reply or error in `format`, runs the reply's follow-up, and returns the process's exit code.
pub fn print_result(format: OutputFormat, mut result: Result<CommandReply>) -> ExitCode {
    let follow_up = result.as_mut().ok().and_then(|reply| reply.follow_up.take());
    let error = match &result {
        Ok(reply) => reply.error.clone(),
        Err(error) => Some(error.clone()),
    };
    let exit = error.as_ref().map_or(0, |error| exit_code(error.code));
    let object = |result: Result<CommandReply>| {
        envelope::build(result.map(|reply| reply.fields).unwrap_or_default(), error.as_ref())
    };
    // A failure to write, as to a closed pipe, does not change the command's exit code.
    let _ = match (format, result) {
        (OutputFormat::Human, Ok(reply)) => write!(std::io::stdout(), "{}", reply.screen),
        (OutputFormat::Human, Err(error)) => write!(std::io::stderr(), "{}", ScreenText::for_stderr().error(&error)),
        (OutputFormat::Piped, Ok(CommandReply { document: Some(bytes), .. })) => std::io::stdout().write_all(&bytes),
        (OutputFormat::Json | OutputFormat::Piped, result) => writeln!(std::io::stdout(), "{}", object(result)),
        (OutputFormat::Events, result) => {
            events::end(exit, object(result));
            Ok(())
        }
    };
    follow_up
        .and_then(|work| work().err())
        .map_or(ExitCode::from(exit), |error| print_result(OutputFormat::Human, Err(error)))
}

/// Ends any event stream, and exits at once with the code 130, by which a shell reports Ctrl-C.
pub fn exit_interrupted() -> ! {
    let error = Error::new(ErrorCode::Paused, "interrupted, without waiting for a pause").hint("lyx run goes on");
    events::end(130, envelope::build(Map::from_iter([("state".to_owned(), json!("interrupted"))]), Some(&error)));
    std::process::exit(130)
}

/// Prints the `error` that clap has returned for the command line `arguments`, and returns the exit code. A request for
/// the help or the version is such an error too, with the exit code 0.
pub fn print_parse_error(error: &clap::Error, arguments: &[OsString]) -> ExitCode {
    let has = |flag: &str| arguments.iter().take_while(|word| *word != "--").any(|word| word == flag);
    let rendered = error.render().to_string();
    let text = git::without_secrets(&rendered);
    let format = if has("--events") {
        OutputFormat::start_events()
    } else {
        OutputFormat::choose(has("--json"), has("--human"))
    };
    if !error.use_stderr() || format == OutputFormat::Human {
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
    print_result(format, Err(Error::new(ErrorCode::Usage, message).hint("add --help to see what can be given")))
}

/// Returns the exit code of a command that has failed with `code`.
fn exit_code(code: ErrorCode) -> u8 {
    match code {
        ErrorCode::Usage | ErrorCode::Drift | ErrorCode::Critical => 2,
        ErrorCode::Waiting | ErrorCode::Blocked => 3,
        ErrorCode::Paused => 4,
        _ => 1,
    }
}
