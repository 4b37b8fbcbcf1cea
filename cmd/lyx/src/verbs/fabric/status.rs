use fabric::CheckoutStatus;
use serde_json::json;
use steering::topology::Listed;
use sys::Result;
use sys::text::{count, list_first_few};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone};

pub fn run(context: &Context) -> Result<Reply> {
    let place = context.place_here()?;
    let hub = place.require_hub()?;
    let pair = place.task.as_ref().map(|slug| Listed::read(&hub.pair(slug))).transpose()?;
    let [warp, weft, board] = hub.checkout_statuses(&place)?;
    let remote = hub.weft_url()?.map(|url| url.to_string());
    let drift = match &pair {
        Some(pair) => pair.drift.clone(),
        None => {
            Vec::from_iter((!hub.is_prime_wired()?).then(|| "it is not wired to the weft of its branch".to_owned()))
        }
    };

    let mut screen = match &pair {
        Some(pair) => {
            Screen::default().put(Tone::Strong, &pair.task).line(format_args!(": {}", super::list::state_of(pair)))
        }
        None => Screen::default().put(Tone::Strong, hub.prime.display()).line(""),
    };
    for (label, side) in [("warp", &warp), ("weft", &weft), ("board", &board)] {
        screen = screen.field(label, side.as_ref().map_or("not checked out".to_owned(), describe));
    }
    screen = screen.field("remote", remote.as_deref().unwrap_or("none; the hub pushes nothing"));
    if !drift.is_empty() || board.is_none() {
        screen = screen.items(&drift).hints(&["lyx fabric reconcile".to_owned()]);
    }
    let paths = pair.as_ref().map(|it| (&it.warp, &it.weft));
    let sides = json!({ "warp": warp, "weft": weft, "board": board });
    let (warp, weft) = paths.map_or((hub.prime.clone(), hub.prime_weft()), |(warp, weft)| (warp.clone(), weft.clone()));
    let reply = Reply::new(json!({ "hub": hub.root, "task": place.task, "warp": warp, "weft": weft }), screen)?;
    Ok(reply
        .with("state", pair.and_then(|it| it.state))
        .with("sides", sides)
        .with("weft_url", remote)
        .with("drift", drift))
}

fn describe(side: &CheckoutStatus) -> String {
    let branch = side.branch.as_ref().map_or("a detached HEAD", |it| it.as_str());
    let head = side.head.as_ref().map(|it| it.short());
    let distance = |number: Option<usize>, way| {
        number.filter(|it| *it > 0).map(|it| format!(", {} to {way}", count(it, "commit")))
    };
    let listed = |label, paths: &[String]| (!paths.is_empty()).then(|| format!("\n{label}: {}", list_first_few(paths)));
    let parts = [
        Some(format!("{branch} at {}", head.unwrap_or("no commit"))),
        distance(side.ahead, "push"),
        distance(side.behind, "pull"),
        side.operation.map(|operation| format!(", in the middle of a {operation}")),
        listed("uncommitted", &side.changes).or(Some(", clean".to_owned())),
        listed("in conflict", &side.conflicts),
    ];
    parts.into_iter().flatten().collect()
}
