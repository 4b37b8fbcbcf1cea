//! `lyx fabric status`, which shows the git status of the warp, the weft and the board together.

use fabric::CheckoutStatus;
use serde_json::json;
use steering::topology::ListedPair;
use sys::Result;
use sys::text::{count, list_first_few};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone};

pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let folder_context = context.folder_context_of_local_task()?;
    let hub = folder_context.require_hub()?;
    let pair = folder_context.task.as_ref().map(|slug| ListedPair::read(&hub.pair(slug))).transpose()?;
    let [warp, weft, board] = hub.checkout_statuses(&folder_context)?;
    let remote = hub.weft_url()?.map(|url| url.to_string());
    let drift = match &pair {
        Some(pair) => pair.drift.clone(),
        None => {
            Vec::from_iter((!hub.is_prime_wired()?).then(|| "it is not wired to the weft of its branch".to_owned()))
        }
    };

    let mut screen = match &pair {
        Some(pair) => {
            ScreenText::default().put(Tone::Strong, &pair.task).line(format_args!(": {}", super::list::state_of(pair)))
        }
        None => ScreenText::default().put(Tone::Strong, hub.prime.display()).line(""),
    };
    for (label, checkout) in [("warp", &warp), ("weft", &weft), ("board", &board)] {
        screen = screen.field(label, checkout.as_ref().map_or("not checked out".to_owned(), describe));
    }
    screen = screen.field("remote", remote.as_deref().unwrap_or("none; the hub pushes nothing"));
    if !drift.is_empty() || board.is_none() {
        screen = screen.items(&drift).hints(&["lyx fabric reconcile".to_owned()]);
    }
    let paths = pair.as_ref().map(|it| (&it.warp, &it.weft));
    let sides = json!({ "warp": warp, "weft": weft, "board": board });
    let (warp, weft) = paths.map_or((hub.prime.clone(), hub.prime_weft()), |(warp, weft)| (warp.clone(), weft.clone()));
    let reply =
        CommandReply::new(json!({ "hub": hub.root, "task": folder_context.task, "warp": warp, "weft": weft }), screen)?;
    Ok(reply
        .with("state", pair.and_then(|it| it.state))
        .with("sides", sides)
        .with("weft_url", remote)
        .with("drift", drift))
}

/// Returns a checkout's git status in words: its branch and commit, what it has to push or pull, and its changes.
fn describe(checkout: &CheckoutStatus) -> String {
    let branch = checkout.branch.as_ref().map_or("a detached HEAD", |it| it.as_str());
    let head = checkout.head.as_ref().map(|it| it.short());
    let distance = |number: Option<usize>, way| {
        number.filter(|it| *it > 0).map(|it| format!(", {} to {way}", count(it, "commit")))
    };
    let listed = |label, paths: &[String]| (!paths.is_empty()).then(|| format!("\n{label}: {}", list_first_few(paths)));
    let parts = [
        Some(format!("{branch} at {}", head.unwrap_or("no commit"))),
        distance(checkout.ahead, "push"),
        distance(checkout.behind, "pull"),
        checkout.operation.map(|operation| format!(", in the middle of a {operation}")),
        listed("uncommitted", &checkout.changes).or(Some(", clean".to_owned())),
        listed("in conflict", &checkout.conflicts),
    ];
    parts.into_iter().flatten().collect()
}
