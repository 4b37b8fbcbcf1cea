use fabric::Pair;
use serde_json::json;
use shuttle::keeper::KeeperRequest;
use status::agents;
use sys::clock::{now, seconds_between};
use sys::{Error, ErrorCode, Interrupt, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, duration};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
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
        which: Which,
    },
    /// Break off what the agent is doing: Escape for a client, Ctrl-C for a command
    Interrupt(Which),
    /// End the task's agents now, and pause it. Their work is kept, and no attempt is spent
    Stop,
}

#[derive(clap::Args)]
pub struct Which {
    /// The agent's lane, if the task has several agents at work
    #[arg(long, value_name = "N")]
    lane: Option<u32>,
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::List => list(context),
            Self::Capture { step } => capture(&context.pair_at_work(None)?, step.as_deref()),
            Self::Send { text, which } => {
                let text = context.words(Some(&text), None, "message")?.unwrap_or_default();
                which.tell(context, &KeeperRequest::Send(text), "has your message")
            }
            Self::Interrupt(which) => which.tell(context, &KeeperRequest::Interrupt, "is interrupted"),
            Self::Stop => stop(&context.pair_at_work(None)?),
        }
    }
}

impl Which {
    fn tell(&self, context: &Context, request: &KeeperRequest, done: &str) -> Result<Reply> {
        let pair = context.pair_at_work(None)?;
        let [attempt] = &agents::require_live(&pair, self.lane)?[..] else {
            let error = Error::new(ErrorCode::BadInput, format!("the task `{}` has several agents at work", pair.slug));
            return Err(error.hint("add --lane N; `lyx reed list` shows each agent's lane"));
        };
        attempt.send_request(request)?;
        Reply::new(
            json!({ "task": pair.slug }),
            Screen::default().line(format_args!("The agent of {} {done}.", pair.slug)),
        )
    }
}

fn stop(pair: &Pair) -> Result<Reply> {
    let attempts = agents::require_live(pair, None)?;
    // One that has ended meanwhile cannot be told.
    attempts.iter().map(|attempt| attempt.send_request(&KeeperRequest::Stop)).reduce(Result::or).transpose()?;
    attempts.iter().try_for_each(|attempt| attempt.wait_for_keeper(&Interrupt::default()))?;
    let who =
        if attempts.len() > 1 { format!("agents of {} are", pair.slug) } else { format!("agent of {} is", pair.slug) };
    let screen = Screen::default().line(format_args!("The {who} stopped."));
    Reply::new(json!({ "task": pair.slug }), screen.hints(&[format!("to go on: lyx run --task {}", pair.slug)]))
}

fn list(context: &Context) -> Result<Reply> {
    let agents = agents::list(context.place()?.require_hub()?)?;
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
        true => Screen::default().line("No agent is at work."),
        false => Screen::default()
            .table(["TASK", "STEP", "MODEL", "HOST", "FOR", "STATE"], &Vec::from_iter(agents.iter().map(cells))),
    };
    Reply::new(json!({ "agents": agents }), screen)
}

fn capture(pair: &Pair, step: Option<&str>) -> Result<Reply> {
    let (step, attempt) = agents::last_attempt(pair, step)?;
    let live = attempt.is_live();
    let text = attempt.capture()?;
    let fields = json!({ "task": pair.slug, "step": step, "live": live, "screen": text, "folder": attempt.folder });
    Reply::new(fields, Screen::default().line(&text))
}
