//! Every setting, with its default and its meaning. The board's config files are made from this table.

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Module {
    Shuttle,
    Evidence,
    Webster,
    Landing,
    Fabric,
}

pub struct Key {
    pub name: &'static str,
    pub default: &'static str,
    pub about: &'static str,
}

const fn key(name: &'static str, default: &'static str, about: &'static str) -> Key {
    Key { name, default, about }
}

const SHUTTLE: &[Key] = &[
    key("engine", "claude", "Who answers: claude, command (any program), or manual (you)."),
    key("command", "", "For the command engine: what to run through `sh -c`."),
    key("claude", "claude", "The name or absolute path of Claude Code."),
    key("model", "", "The model that Claude Code is asked for. Empty leaves the choice to it."),
    key("host", "auto", "The agent's terminal: tmux, pty, headless, or auto (tmux where installed, else pty)."),
    key("timeout", "1h", "How long one attempt may take."),
    key("attempts", "3", "Tries at one step: the first, and one for each complaint, death or timeout."),
];

const EVIDENCE: &[Key] = &[
    key("verify", "", "The command that must pass, for new tasks without --verify. Empty lets lyx propose one."),
    key("setup", "", "Run in a new worktree before anything else, such as `npm ci`."),
    key("timeout", "30m", "How long one check may take."),
    key("confinement", "none", "Checks run unconfined under none and auto. Under required, lyx refuses to run."),
];

const WEBSTER: &[Key] = &[
    key("handbacks", "2", "How often a failed check goes back to the card's implementer."),
    key("recoveries", "1", "How many fresh agents try after that, before a person is needed."),
    key("replans", "2", "How often an implementer may send cards back to the planner."),
];

const LANDING: &[Key] =
    &[key("mends", "3", "Agent steps for conflicts and failures at landing; also its review rounds.")];

const FABRIC: &[Key] = &[
    key("claim", "5m", "How long a dead machine keeps its tasks from the others. A live one renews its claims."),
    key("timeout", "2m", "How long one fetch or push may take."),
    key("patience", "30s", "How long a landing keeps trying to reach the remote, before the run stops and waits."),
];

impl Module {
    pub fn keys(self) -> &'static [Key] {
        match self {
            Self::Shuttle => SHUTTLE,
            Self::Evidence => EVIDENCE,
            Self::Webster => WEBSTER,
            Self::Landing => LANDING,
            Self::Fabric => FABRIC,
        }
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::Shuttle => "How agents are run",
            Self::Evidence => "How lyx checks the work",
            Self::Webster => "What follows when a card fails",
            Self::Landing => "What follows when a landing fails",
            Self::Fabric => "How a hub uses its remotes",
        }
    }

    /// The path of its file on the board.
    pub fn path(self) -> String {
        format!("config/{self}.yaml")
    }

    /// A file that sets nothing, so that a later lyx's defaults reach every key that the operator left alone.
    pub fn template(self) -> String {
        let describe =
            |key: &Key| format!("\n# {}\n{}\n", key.about, format!("# {}: {}", key.name, key.default).trim_end());
        let keys: String = self.keys().iter().map(describe).collect();
        format!("# {}. The defaults are shown as comments.\nversion: {}\n{keys}\n", self.about(), super::VERSION)
    }
}
