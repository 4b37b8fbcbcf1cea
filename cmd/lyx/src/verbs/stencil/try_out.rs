//! `lyx stencil try`.

use std::rc::Rc;

use fabric::FolderContext;
use serde_json::json;
use solo::{AgentStepResult, SoloRunner};
use sys::Result;
use sys::text::count;
use terminal::agent_flags::AgentFlags;
use terminal::context::CommandContext;
use terminal::interrupt::watch_for_ctrl_c;
use terminal::output::CommandReply;
use terminal::progress::RunProgress;
use terminal::screen::{ScreenText, Tone};
use workshop::stencils::{self, StencilTrial};

/// The width of the labels' column in the comparison, with its indent.
const LABEL_WIDTH: usize = 12;

// The arguments of `lyx stencil try`, which runs a task's recorded steps again with the current prompt templates, and
// compares the results with the old ones.
#[derive(clap::Args)]
pub struct StencilTryArguments {
    /// As `stencil list` names it
    #[arg(value_name = "STENCIL")]
    name: String,
    /// Only this step [default: every step that has the stencil in its prompt]
    #[arg(long, value_name = "ID")]
    step: Option<String>,
    /// Show how the prompts would differ, and ask no model
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    agents: AgentFlags,
}

impl StencilTryArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let pair = context.pair()?;
        let name = stencils::resolve_name(Some(&pair.hub), &self.name)?;
        let agent = || -> Result<SoloRunner> {
            let machine = context.machine.clone();
            let folder_context = FolderContext::of(&pair.hub.prime)?;
            let flags = self.agents.into();
            Ok(SoloRunner {
                machine,
                folder_context,
                flags,
                host: None,
                interrupt: watch_for_ctrl_c()?,
                observer: Rc::new(RunProgress::start()),
            })
        };
        let agent = (!self.dry_run).then(agent).transpose()?;
        let trials = stencils::try_out(&pair, &name, self.step.as_deref(), agent.as_ref())?;
        let screen = trials.iter().fold(ScreenText::default(), with_trial).line("The task is not touched.");
        CommandReply::new(json!({ "task": pair.slug, "name": name, "dry_run": self.dry_run, "steps": trials }), screen)
    }
}

/// Adds the comparison for one step: its old and new results side by side, or in a dry run the diff of its prompt.
fn with_trial(screen: ScreenText, trial: &StencilTrial) -> ScreenText {
    let screen = screen.put(Tone::Strong, &trial.step).line("");
    let Some(new) = &trial.new else {
        let is_same = trial.prompt_diff.is_empty();
        return if is_same { screen.line("  Its prompt is the same.") } else { screen.patch(&trial.prompt_diff) }
            .line("");
    };
    let heading =
        |side: &str, version: &Option<String>| format!("{side} ({})", version.as_deref().unwrap_or("without it"));
    let mut screen =
        side_by_side(screen, "", [heading("old", &trial.old_version), heading("new", &trial.new_version)], Tone::Dim);
    let old = trial.old.as_ref().map(cells).unwrap_or_default();
    for (label, (old, new)) in
        ["valid", "verdict", "findings", "change", "cost"].into_iter().zip(old.into_iter().zip(cells(new)))
    {
        let tone = if old == new || label == "cost" { Tone::Plain } else { Tone::Warning };
        screen = side_by_side(screen, label, [old, new], tone);
    }
    if trial.prompt_diff.is_empty() {
        screen = screen.put(Tone::Dim, "  Its prompt is the same, so any difference is the model's own.").line("");
    }
    screen.line("")
}

/// Returns the five texts by which a step's result is compared: validity, verdict, findings, change and cost.
fn cells(result: &AgentStepResult) -> [String; 5] {
    let valid = match (result.valid, result.attempts) {
        (true, ..=1) => "yes".to_owned(),
        (true, attempts) => format!("yes, at attempt {attempts}"),
        (false, _) => format!("no: {}", result.complaints.join("\n")),
    };
    let lines = |mark: &str, heading: &str| {
        result.change.lines().filter(|it| it.starts_with(mark) && !it.starts_with(heading)).count()
    };
    let files = result
        .change
        .lines()
        .filter_map(|line| line.strip_prefix("diff --git ")?.rsplit_once(" b/"))
        .map(|(_, file)| file);
    let change = format!("+{} -{} in {}", lines("+", "+++ "), lines("-", "--- "), sys::text::list_first_few(files));
    let written = result.outputs.iter().filter(|(name, _)| name.starts_with("plan/") || *name == "discussion.md");
    let written = written.map(|(name, text)| format!("{name}, {}", count(text.lines().count(), "line")));
    let change = Vec::from_iter((!result.change.is_empty()).then_some(change).into_iter().chain(written)).join("\n");
    let tokens = result.usage.all_input_tokens().saturating_add(result.usage.output_tokens);
    [
        valid,
        result.verdict.clone().unwrap_or_default(),
        result.findings.join("\n"),
        change,
        format!("{}, {tokens} tokens", result.cost),
    ]
    .map(|text| if text.is_empty() { "none".to_owned() } else { text })
}

/// Adds `label` and the two texts `sides`, each wrapped in a column of its own.
fn side_by_side(screen: ScreenText, label: &str, sides: [String; 2], tone: Tone) -> ScreenText {
    let columns = terminal::screen::terminal_width().min(140);
    let width = (columns - LABEL_WIDTH) / 2 - 2;
    let [old, new] = sides.map(|text| textwrap::fill(&terminal::screen::printable(&text), width));
    (0..old.lines().count().max(new.lines().count())).fold(screen, |screen, index| {
        let [old, new] = [&old, &new].map(|text| text.lines().nth(index).unwrap_or_default());
        let old = console::pad_str(old, width, console::Alignment::Left, None);
        let screen =
            screen.put(Tone::Dim, format_args!("  {:1$}", if index == 0 { label } else { "" }, LABEL_WIDTH - 2));
        screen.put(tone, format!("{old}  {new}").trim_end()).line("")
    })
}
