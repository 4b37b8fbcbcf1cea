//! `lyx reed`.

use fabric::Pair;
use serde_json::json;
use shuttle::keeper::KeeperRequest;
use status::agents;
use sys::clock::{now, seconds_between};
use sys::{Error, ErrorCode, Interrupt, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, duration};

/// A subcommand of `lyx reed`, which reads or types to the terminal of a task's agent without attaching to it.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum ReedVerb {
    /// List the agents that are at work
    List,
    /// Show the text on an agent's screen: now, or as its step ended
    Capture {
        /// A step's id, as `lyx loom log` lists it [default: the last]
        step: Option<String>,
    },
    /// Type a message to the agent, and press Enter
    Send {
        /// The message
        #[arg(allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        which: LaneFlag,
    },
    /// Break off what the agent is doing: Escape for a client, Ctrl-C for a command
    Interrupt(LaneFlag),
    /// End the task's agents now, and pause it. Their work is kept, and no attempt is spent
    Stop,
}

// The flag `--lane`, which selects one of a task's agents when several are at work.
#[derive(clap::Args)]
pub struct LaneFlag {
    /// The agent's lane, if the task has several agents at work
    #[arg(long, value_name = "N")]
    lane: Option<u32>,
}

impl ReedVerb {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        match self {
            Self::List => list(context),
            Self::Capture { step } => capture(&context.pair_or_only_active_task(None)?, step.as_deref()),
            Self::Send { text, which } => {
                let text = context.text_argument(Some(&text), None, "message")?.unwrap_or_default();
                which.send_to_agent(context, &KeeperRequest::Send(text), "has your message")
            }
            Self::Interrupt(which) => which.send_to_agent(context, &KeeperRequest::Interrupt, "is interrupted"),
            Self::Stop => stop(&context.pair_or_only_active_task(None)?),
        }
    }
}

impl LaneFlag {
    /// Sends `request` to the keeper of the selected agent. `done` ends the reply's sentence "The agent of TASK ...".
    fn send_to_agent(&self, context: &CommandContext, request: &KeeperRequest, done: &str) -> Result<CommandReply> {
        let pair = context.pair_or_only_active_task(None)?;
        let [attempt] = &agents::require_live(&pair, self.lane)?[..] else {
            let error = Error::new(ErrorCode::BadInput, format!("the task `{}` has several agents at work", pair.slug));
            return Err(error.hint("add --lane N; `lyx reed list` shows each agent's lane"));
        };
        attempt.send_request(request)?;
        CommandReply::new(
            json!({ "task": pair.slug }),
            ScreenText::default().line(format_args!("The agent of {} {done}.", pair.slug)),
        )
    }
}

/// Ends all of the task's running agents, and waits for their keepers.
fn stop(pair: &Pair) -> Result<CommandReply> {
    let attempts = agents::require_live(pair, None)?;
    // An agent that has ended meanwhile cannot be reached, so it is enough that one request arrives.
    attempts.iter().map(|attempt| attempt.send_request(&KeeperRequest::Stop)).reduce(Result::or).transpose()?;
    attempts.iter().try_for_each(|attempt| attempt.wait_for_keeper(&Interrupt::default()))?;
    let who =
        if attempts.len() > 1 { format!("agents of {} are", pair.slug) } else { format!("agent of {} is", pair.slug) };
    let screen = ScreenText::default().line(format_args!("The {who} stopped."));
    CommandReply::new(json!({ "task": pair.slug }), screen.hints(&[format!("to go on: lyx run --task {}", pair.slug)]))
}

fn list(context: &CommandContext) -> Result<CommandReply> {
    let agents = agents::list(context.folder_context()?.require_hub()?)?;
    let cells = |agent: &agents::LiveAgent| {
        let model = agent.spec.as_ref().map(ToString::to_string);
        let time = duration(seconds_between(agent.began, now()));
        let state = if agent.question.is_some() { "asking" } else { "working" };
        [
            agent.task.to_string(),
            agent.lane.map_or(agent.step.to_string(), |lane| format!("{} in lane {lane}", agent.step)),
            model.unwrap_or_default(),
            agent.host.to_owned(),
            time,
            state.to_owned(),
        ]
    };
    let screen = match agents.is_empty() {
        true => ScreenText::default().line("No agent is at work."),
        false => ScreenText::default()
            .table(["TASK", "STEP", "MODEL", "HOST", "FOR", "STATE"], &Vec::from_iter(agents.iter().map(cells))),
    };
    CommandReply::new(json!({ "agents": agents }), screen)
}

/// Returns the reply with the text on the agent's screen in the last attempt at `step`, or at the last agent step.
fn capture(pair: &Pair, step: Option<&str>) -> Result<CommandReply> {
    let (step, attempt) = agents::last_attempt(pair, step)?;
    let live = attempt.is_live();
    let text = attempt.capture()?;
    let fields = json!({ "task": pair.slug, "step": step, "live": live, "screen": text, "folder": attempt.folder });
    CommandReply::new(fields, ScreenText::default().line(&text))
}
