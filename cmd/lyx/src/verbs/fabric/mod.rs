//! `lyx fabric`: the list of its verbs, most of which have a file of their name. `action_list` has the reply that many
//! of them share.

mod action_list;
mod add;
mod adopt;
mod checkout;
mod clone;
mod commit;
mod diff;
mod list;
mod merge;
mod merge_in;
mod merge_stage;
mod reconcile;
mod remote;
mod remove;
mod rescued;
mod status;
mod unwire;

use steering::removal;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

pub use self::action_list::DryRunFlag;

/// What `lyx fabric cleanup` says after it has removed tasks.
const AFTER_CLEANUP: &str = "`lyx loom log` and `lyx report` still read their records.
`lyx fabric prune` frees the landings' worktree too, and `lyx board remove --done` clears the board.";

/// A subcommand of `lyx fabric`, which manages the hub, its tasks' worktrees, and their exchange with git remotes.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum FabricVerb {
    /// Build a hub beside this checkout, which stays where it is. The first `lyx run` does this too
    Adopt(adopt::FabricAdoptArguments),
    /// Build a hub from URLs. It pushes its tasks, so that another machine can go on with them
    Clone(clone::FabricCloneArguments),
    /// Show or set where the hub pushes
    Remote(remote::FabricRemoteArguments),
    /// Make a task's pair of worktrees, without starting a run or the set-up command
    Add(add::FabricAddArguments),
    /// List the tasks: those that are here, and those that were last seen on the remote
    List,
    /// Show the warp, the weft and the board together
    Status,
    /// Print what has changed on both sides
    Diff(diff::FabricDiffArguments),
    /// Switch your checkout and its weft to a branch: both, or neither
    Checkout(checkout::FabricCheckoutArguments),
    /// Commit your edits to the weft and the board, and with -m a task's code too
    Commit(commit::FabricCommitArguments),
    /// Push the board, the weft and the tasks' commits. Your own branch is yours to push
    Push,
    /// Take in what other machines have pushed, without touching an edit
    Pull {
        /// Where this hub and another have both gone on with a task, save this one's work under a rescue ref
        #[arg(long)]
        force: bool,
    },
    /// Commit, pull and push
    Sync(commit::FabricCommitArguments),
    /// Merge the parent, or another branch, into a task
    MergeIn(merge_in::FabricMergeInArguments),
    /// Mark conflicts as resolved
    MergeStage(merge_stage::FabricMergeStageArguments),
    /// Land a task as it stands, with no agent and no review; or conclude or give up a merge
    Merge(merge::FabricMergeArguments),
    /// Mend whatever differs from the hub's layout, after a move or a deletion. Safe to repeat
    Reconcile(reconcile::FabricReconcileArguments),
    /// Remove a task's worktrees and branch, and archive its record
    Remove(remove::FabricRemoveArguments),
    /// Remove the tasks that have landed
    Cleanup(DryRunFlag),
    /// Remove pairs whose worktree you deleted, what crashes left, and the landings' worktrees
    Prune(DryRunFlag),
    /// Remove every task, and leave the repository as lyx found it
    Unwire(unwire::FabricUnwireArguments),
    /// List the work that lyx has saved, or make a task of it again
    Rescued(rescued::FabricRescuedArguments),
}

impl FabricVerb {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let hub = || context.folder_context()?.require_hub().cloned();
        match self {
            Self::Adopt(verb) => verb.run(context),
            Self::Clone(clone) => clone.run(context),
            Self::Remote(remote) => remote.run(context),
            Self::Add(add) => add.run(context),
            Self::List => list::run(context),
            Self::Status => status::run(context),
            Self::Diff(diff) => diff.run(context),
            Self::Checkout(checkout) => checkout.run(context),
            Self::Commit(commit) => commit.run(context),
            Self::Push => action_list::actions_reply(
                steering::exchange::push(&context.folder_context_of_local_task()?)?,
                "Nothing to push.",
            ),
            Self::Pull { force } => action_list::actions_reply(
                steering::exchange::pull(&context.folder_context_of_task()?, force)?,
                "Nothing to pull.",
            ),
            Self::Sync(commit) => commit.sync(context),
            Self::MergeIn(merge_in) => merge_in.run(context),
            Self::MergeStage(merge_stage) => merge_stage.run(context),
            Self::Merge(merge) => merge.run(context),
            Self::Reconcile(reconcile) => reconcile.run(context),
            Self::Remove(remove) => remove.run(context),
            Self::Cleanup(it) => it.reply_with_note(
                removal::cleanup(&hub()?, it.apply_mode())?,
                "No task that has landed is left.",
                AFTER_CLEANUP,
            ),
            Self::Prune(it) => it.reply(removal::prune(&hub()?, it.apply_mode())?, "Nothing to prune."),
            Self::Unwire(unwire) => unwire.run(context),
            Self::Rescued(rescued) => rescued.run(context),
        }
    }
}
