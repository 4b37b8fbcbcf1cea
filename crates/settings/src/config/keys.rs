//! Every setting, with its default and its meaning. The board's config files are made from this table.

use confine::{ConfinementMode, NetworkSetting};
use reed::TerminalHostSetting;
use shuttle::AgentEngineName;
use strum::VariantNames;
use task::Style;

use crate::config::Scope;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Module {
    Shuttle,
    Models,
    Aliases,
    Prices,
    Caps,
    Evidence,
    Confinement,
    Risk,
    Approval,
    Webster,
    Landing,
    Github,
    Records,
    Contracts,
    Runners,
    Local,
    Fabric,
    Fleet,
    Notify,
    Tools,
}

pub struct Key {
    pub name: &'static str,
    pub default: &'static str,
    pub about: &'static str,
    /// Its values, if they can be listed.
    pub words: &'static [&'static str],
    /// Whether `--set` keeps it on this machine, unless told otherwise.
    pub is_local: bool,
}

const fn key(name: &'static str, default: &'static str, about: &'static str) -> Key {
    Key { name, default, about, words: &[], is_local: false }
}

impl Key {
    const fn one_of(self, words: &'static [&'static str]) -> Self {
        Self { words, ..self }
    }

    const fn local(self) -> Self {
        Self { is_local: true, ..self }
    }

    /// How it stands in a module's file until it is set.
    pub fn template(&self) -> String {
        format!("\n# {}\n{}\n", self.about, format!("# {}: {}", self.name, self.default).trim_end())
    }
}

const SHUTTLE: &[Key] = &[
    key(
        "engine",
        "claude",
        "Who answers: claude, codex, command (any program), manual (you), or local (for small cards).",
    )
    .one_of(AgentEngineName::VARIANTS),
    key(
        "model",
        "",
        "ENGINE:MODEL@EFFORT or a part of it, then any fallbacks after commas. Empty leaves it to the client.",
    ),
    key("command", "", "For the command engine: what to run through `sh -c`."),
    key("claude", "claude", "The name or absolute path of Claude Code.").local(),
    key("codex", "codex", "The name or absolute path of Codex.").local(),
    key("host", "auto", "The agent's terminal: tmux, pty, headless, or auto (tmux where installed, else pty).")
        .one_of(TerminalHostSetting::VARIANTS)
        .local(),
    key("timeout", "1h", "How long one attempt may take."),
    key("attempts", "3", "Tries at one step: the first, and one for each complaint, death or timeout."),
    key("silence", "12m", "How long a client may do nothing before it is nudged, and again before it is ended."),
    key("answer", "1h", "How long a session stays open for the answer to its question, under --interactive."),
    key("backoff", "1m", "The first wait at a usage limit whose end is not named. It doubles, up to 30 minutes."),
    key("patience", "12h", "How long one step waits out usage limits, before the run stops."),
];

const MODELS: &[Key] = &[
    key("discuss", "", "Writes the discussion."),
    key("plan", "", "Writes the plan."),
    key("judge", "", "Reviews."),
    key("round", "", "Mends what a judge has blocked."),
    key("implement", "", "Implements cards; also the master session."),
    key("recover", "", "Takes over a failed card."),
    key("resolve", "", "Resolves conflicts at landing."),
    key("route", "", "Proposes a recipe, under --recipe auto."),
    key("agent", "", "Does a recipe's Agent rows."),
];

const PRICES: &[Key] = &[
    key("fable", "8 40 10 0.2", "Claude Fable 5.2."),
    key("opus", "4 20 5 0.2", "Claude Opus 5.6."),
    key("sonnet", "2 10 2.5 0.1", "Claude Sonnet 5.6."),
    key("haiku", "0.1 0.5 0.125 0.01", "Claude Haiku 5.5."),
    key("opus-4", "5 25 6.25 0.5", "Claude Opus 4.5 and 4.6."),
    key("sonnet-4", "3 15 3.75 0.3", "Claude Sonnet 4.5 and 4.6."),
    key("haiku-4", "1 5 1.25 0.1", "Claude Haiku 4.5."),
    key("other", "5 30 6.25 0.5", "A guess for every other model, so that the caps hold."),
];

const CAPS: &[Key] = &[
    key("steps", "500", "Attempts of agents, for one task."),
    key("time", "24h", "Time that agents work, for one task."),
    key("spend", "100", "Dollars, for one task."),
    key("daily", "300", "Dollars in any 24 hours, for all tasks of the hub on this machine."),
];

const EVIDENCE: &[Key] = &[
    key("verify", "", "The command that must pass, for tasks without --verify. Empty lets lyx infer one."),
    key("fast", "", "Stands in for the verify command after each batch."),
    key(
        "setup",
        "",
        "Installs what a worktree needs, such as `npm ci`. Empty lets lyx infer that; `true` does nothing.",
    ),
    key(
        "probe",
        "true",
        "Whether the verify command must run tests that can fail. Turn it off for a linter or a build.",
    ),
    key("timeout", "30m", "How long one check may take."),
    key("reruns", "0", "How often a failed check is run again. One that then passes counts, and is marked flaky."),
    key("slots", "", "How many checks the hub's tasks may run at once. Empty for any number.").local(),
    key(
        "confinement",
        "standard",
        "The sandbox of agents, checks and hooks: standard, none, or the stricter auto and required.",
    )
    .one_of(ConfinementMode::VARIANTS),
    key(
        "tests",
        "test/, tests/, __tests__/, spec/, testdata/, test_*, test.*, tests.*, conftest.py, *[._-]{test,tests}.*, *[._]spec.*, *{Test,Tests}.*, *.{t,bats,feature,snap,golden}",
        "The paths that hold nothing but tests.",
    ),
    key("regression", "", "Runs a bugfix's test, once for each file if it has {path} or {name}. Empty uses verify."),
];

const CONFINEMENT: &[Key] = &[
    key("variables", "", "The names of withheld variables that agents, checks and hooks get all the same."),
    key("read", "", "Further paths that they may read, and sockets that they may use.").local(),
    key("write", "", "Further paths that they may write.").local(),
    key("hosts", "", "Further hosts that an agent behind the proxy may reach, as HOST or HOST:PORT. `*` is all."),
    key(
        "network",
        "",
        "Which checks reach the network: none, setup, or all. Empty is all; under auto and required, setup.",
    )
    .one_of(NetworkSetting::VARIANTS),
    key(
        "memory",
        "",
        "The most memory for one agent or check. Empty is any; for checks under auto and required, 8GiB.",
    ),
    key("processes", "", "The most processes for one. Empty is any; for checks under auto and required, 2048."),
];

const RISK: &[Key] = &[
    key("standard", "", "A change to these paths is reviewed, even under --risk trivial."),
    key("elevated", "", "A change to these also needs an approval."),
    key("critical", "", "A change to these must also pass the release command."),
    key("security", "", "A change to these gets a security review, and needs an approval."),
    key("release", "", "Your release checks: the command that a critical change must pass."),
];

const APPROVAL: &[Key] = &[
    key("approvers", "", "The e-mail addresses of those who may approve. Empty for anyone."),
    key("independent", "false", "Whether the approver must be someone other than the task's owner."),
    key("signed", "false", "Whether an approval must be signed, with a key that git trusts."),
    key("expires", "", "How long an approval holds. Empty for as long as the change stays the same."),
];

const WEBSTER: &[Key] = &[
    key("handbacks", "2", "How often a failed check goes back to the card's implementer."),
    key("recoveries", "1", "How many fresh agents try after that, before a person is needed."),
    key("replans", "2", "How often an implementer may send cards back to the planner."),
    key("batch", "3", "The most small neighbouring cards that one session of a client is given."),
    key("master", "true", "Whether Claude Code's implementers start as copies of one session that has read the plan."),
];

const LANDING: &[Key] = &[
    key("mends", "3", "Agent steps for conflicts and failures at landing; also its review rounds."),
    key("style", "squash", "What lands: one commit (squash), or a merge commit with the task's own (merge).")
        .one_of(Style::VARIANTS),
    key("summary", "true", "Whether the commit's message goes on to say what was changed, checked and assumed."),
];

const GITHUB: &[Key] = &[
    key("remote", "", "The remote to which pull requests go. Empty for the one that your branch follows."),
    key("api", "", "The root of its REST API. Empty takes GITHUB_API_URL, or goes by the remote's host."),
    key("rounds", "5", "How often comments and failed checks go back to an agent."),
    key(
        "watch",
        "",
        "How long a run keeps looking at its pull request. Empty stops at once, to wait for the next run.",
    ),
];

const RECORDS: &[Key] = &[
    key("budget", "2000", "The most tokens of records in one prompt, or in one answer of the hook."),
    key("block", "false", "Whether the hook refuses an edit of a file that had drift before the task."),
    key("require_spec", "false", "Whether a requirement is tied to code only through a spec."),
    key("stable_days", "14", "Days without drift after which an implemented requirement is verified."),
    key("capture", "true", "Whether a task's decisions become drafts when it lands."),
    key("chat_daily", "10", "The most drafts that the chat hook makes in any 24 hours."),
    key("embedding_url", "", "Ollama's address, or one like OpenAI's that ends in /v1. Empty searches by words alone.")
        .local(),
    key("embedding_model", "nomic-embed-text", "The model of that server.").local(),
];

const CONTRACTS: &[Key] = &[
    key("strict", "false", "Whether verify refuses what rests on an inferred contract."),
    key("share", "false", "Whether `contract verify` puts its passes on the board, for other machines."),
    key("python", "", "The Python that runs pytest. Empty looks for the project's environment.").local(),
    key(
        "trusted",
        "",
        "Python packages that load none of your code by its name. Any other makes the whole project count.",
    ),
    key("unread", "", "Paths that no test reads, written as in .gitignore."),
    key("variables", "", "Variables that tests read without naming them, such as APP_*."),
];

const LOCAL: &[Key] = &[
    key("url", "http://localhost:11434", "Ollama's address, or one like OpenAI's that ends in /v1.").local(),
    key("model", "", "The model of that server, where a setting says only `local`.").local(),
    key("files", "2", "The most files that a card may change, to go to the local model."),
    key("lines", "80", "The most lines that its answer may add or change."),
    key("tries", "2", "How many answers it may give, before the larger model gets the card."),
    key("context", "8192", "The tokens that it can take: half for its prompt, and half for its answer.").local(),
];

const FABRIC: &[Key] = &[
    key("claim", "5m", "How long a dead machine keeps its tasks from the others. A live one renews its claims."),
    key("timeout", "2m", "How long one fetch or push may take."),
    key("patience", "30s", "How long a landing keeps trying to reach the remote, before the run stops and waits."),
];

const FLEET: &[Key] = &[
    key("name", "", "Begins the names of its workflows and queues. Empty makes one from the project."),
    key("look", "5s", "How often each worker looks at the weft's remote."),
    key("account", "", "Workers that give the same word here share their usage limits.").local(),
];

const NOTIFY: &[Key] = &[
    key("command", "", "Run through `sh -c` when a task is done or needs a person.").local(),
    key("desktop", "true", "Whether that is also shown as a desktop notice.").local(),
];

const TOOLS: &[Key] = &[
    key("ide", "", "The command that opens a folder, for `lyx ide`. Empty looks for your editor.").local(),
    key("reports", "", "The URL of the repository on GitHub where `lyx selfreport` files issues."),
];

impl Module {
    pub fn keys(self) -> &'static [Key] {
        match self {
            Self::Shuttle => SHUTTLE,
            Self::Models => MODELS,
            Self::Aliases | Self::Runners => &[],
            Self::Contracts => CONTRACTS,
            Self::Local => LOCAL,
            Self::Prices => PRICES,
            Self::Caps => CAPS,
            Self::Evidence => EVIDENCE,
            Self::Confinement => CONFINEMENT,
            Self::Risk => RISK,
            Self::Approval => APPROVAL,
            Self::Github => GITHUB,
            Self::Webster => WEBSTER,
            Self::Landing => LANDING,
            Self::Records => RECORDS,
            Self::Fabric => FABRIC,
            Self::Fleet => FLEET,
            Self::Notify => NOTIFY,
            Self::Tools => TOOLS,
        }
    }

    pub fn about(self) -> &'static str {
        match self {
            Self::Shuttle => "How agents are run",
            Self::Models => "The model for each role, written as shuttle's `model` is",
            Self::Aliases => "Your own names for models, such as `deep: claude:opus@max`",
            Self::Prices => {
                "Dollars for a million tokens (input, output, cache write, cache read), by any part of a model's name"
            }
            Self::Caps => "When a run stops for a person",
            Self::Evidence => "How lyx checks the work",
            Self::Confinement => "What is open to agents, checks and hooks in their sandbox",
            Self::Risk => "Paths that raise a change's risk, written as in .gitignore, with commas between them",
            Self::Approval => "Whose approval counts",
            Self::Github => "How --land pr uses GitHub",
            Self::Webster => "What follows when a card fails",
            Self::Landing => "How a change lands",
            Self::Records => "How decisions are kept, handed to agents, and searched",
            Self::Contracts => "How contracts are verified",
            Self::Runners => "Further test runners for contracts, each with `files`, `command` and `toolchain`",
            Self::Local => "The engine `local`: a small model on your own server",
            Self::Fabric => "How a hub uses its remotes",
            Self::Fleet => "How many machines drain one board",
            Self::Notify => "How you are told of a task",
            Self::Tools => "What `lyx ide` and `lyx selfreport` use",
        }
    }

    /// Whether the operator may add keys.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Aliases | Self::Prices | Self::Runners)
    }

    /// Where its files lie, the strongest first. No machine overrides what the board says that a change owes.
    pub(super) fn scopes(self) -> &'static [Scope] {
        if matches!(self, Self::Risk | Self::Approval) {
            &[Scope::Board, Scope::User]
        } else {
            &[Scope::Local, Scope::Board, Scope::User]
        }
    }

    /// The path of its file on the board.
    pub fn path(self) -> String {
        format!("config/{self}.yaml")
    }

    /// A file that sets nothing, so that a later lyx's defaults reach every key that the operator left alone.
    pub fn template(self) -> String {
        let about = self.about();
        let keys = self.keys().iter().map(Key::template).collect::<String>();
        format!(
            "# yaml-language-server: $schema=../schemas/{self}.json\n# {about}. The defaults are shown as comments.\nversion: {}\n{keys}\n",
            crate::config::VERSION
        )
    }
}
