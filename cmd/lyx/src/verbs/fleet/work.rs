use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fleet::{Bridge, Overview};
use git::RemoteUrl;
use scheduler::drain::Drained;
use scheduler::fleet::Member;
use serde_json::json;
use sys::text::{count, list_first_few};
use sys::{ErrorCode, Interrupt, Machine, Result, TerminationSignal};
use task::Orders;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;
use terminal::{progress, task_list};

use super::{Dev, Run, Verb, Which, Worker};
use crate::verbs::board::run::{Bounds, conclusion};

const GO_ON: &str = "to go on: lyx fleet run";

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::Run(run) => run.run(context),
            Self::Status => show(&Bridge::connect(Member::of(&context.machine, &context.hub()?)?)?.overview()?),
            Self::Pause(which) => which.hold(context, false),
            Self::Cancel(which) => which.hold(context, true),
            Self::Worker(worker) => worker.run(context),
            Self::Dev(dev) => dev.run(context),
        }
    }
}

fn operator(context: &Context) -> Result<Member> {
    let hub = context.hub()?;
    context.require_operator(&hub).and_then(|()| Member::of(&context.machine, &hub))
}

fn show(overview: &Overview) -> Result<Reply> {
    let items = Vec::from_iter(overview.tasks.iter().map(|it| it.item.clone()));
    let screen = task_list::with_needs(task_list::list(Screen::default(), &items), &items).line("");
    let screen = match (&overview.stopped, &overview.lookout) {
        (Some(why), _) => screen.line(format_args!("It is stopped: {why}.")).hints(&[GO_ON.to_owned()]),
        _ if !overview.is_running => screen.line("No drain is on.").hints(&["lyx fleet run".to_owned()]),
        (_, Some(name)) => {
            screen.line(format_args!("The worker {name} watches the board. {} is spent.", overview.cost))
        }
        (_, None) => screen
            .line("It waits for a worker.")
            .hints(&["on each machine: lyx fleet worker WEFT_URL --into HUB".to_owned()]),
    };
    Reply::new(overview, screen)
}

impl Run {
    fn run(self, context: &Context) -> Result<Reply> {
        let member = operator(context)?;
        let Bounds { stop_at, spend, watch } = self.bounds;
        let interval = member.interval();
        let flags = self.flags.into();
        member.require_runnable(&flags)?;
        let bridge = Bridge::connect(member)?;
        bridge.launch(Orders { flags, stop_at, spend, watches: watch, ..Orders::default() })?;
        let first = bridge.overview()?;
        if self.detach {
            return show(&first);
        }
        let was_done =
            BTreeSet::from_iter(first.tasks.iter().filter(|it| it.item.is_done()).map(|it| it.item.slug.clone()));
        let interrupt = Interrupt::watch(|_| {})?;
        let start = Instant::now();
        let mut shown = BTreeMap::new();
        let mut remark = None;
        let mut say_once = |text: Option<String>| {
            text.iter().filter(|_| text != remark).for_each(|text| log::warn!("{text}"));
            remark = text;
        };
        loop {
            match bridge.overview() {
                Err(error) if matches!(error.code, ErrorCode::Fleet | ErrorCode::Remote | ErrorCode::Git) => {
                    say_once(Some(format!("it waits: {error}")))
                }
                Err(error) => return Err(error),
                Ok(Overview { mut tasks, stopped, cost, lookout, is_running, .. }) => {
                    tasks.retain(|it| !was_done.contains(&it.item.slug));
                    for item in tasks.iter().map(|it| &it.item) {
                        let standing = (item.status, item.worker.clone());
                        if shown.insert(item.slug.clone(), standing.clone()).is_some_and(|last| last != standing) {
                            progress::say(&task_list::line(Screen::for_stderr(), item, 0));
                        }
                    }
                    if tasks.iter().all(|it| !it.is_active) && !(watch && is_running) {
                        let tasks = Vec::from_iter(tasks.into_iter().map(|it| it.item));
                        let stopped = stopped.filter(|_| tasks.iter().any(|it| !it.is_done()));
                        let next = if is_running {
                            "the fleet goes on by itself once you have acted; to follow it: lyx fleet run"
                        } else {
                            GO_ON
                        };
                        return conclusion(&Drained { tasks, stopped, cost }, next);
                    }
                    let is_unmanned = is_running && lookout.is_none() && start.elapsed() > Duration::from_secs(5);
                    say_once(
                        is_unmanned.then(|| "it waits for a worker: lyx fleet worker WEFT_URL --into HUB".to_owned()),
                    );
                }
            }
            let until = Instant::now() + interval;
            while Instant::now() < until {
                if interrupt.wants_pause() {
                    let hints = ["lyx fleet status", "to stop it: lyx fleet pause"].map(String::from);
                    return Reply::new(
                        json!({ "detached": true }),
                        Screen::default().line("The fleet goes on.").hints(&hints),
                    );
                }
                std::thread::sleep(Duration::from_millis(50));
            }
        }
    }
}

impl Which {
    fn hold(self, context: &Context, at_once: bool) -> Result<Reply> {
        let named = self.slugs.iter().map(|slug| slug.trim().parse()).chain(context.task.clone().map(Ok));
        let held = Bridge::connect(operator(context)?)?.hold(&named.collect::<Result<Vec<_>>>()?, at_once)?;
        let names = list_first_few(held.iter().map(|slug| slug.as_str()));
        let line = match (held.is_empty(), at_once) {
            (true, _) => "None of them is running, and none will be started.".to_owned(),
            (_, true) => format!("These stop now: {names}."),
            (_, false) => format!("These pause after their current steps: {names}."),
        };
        Reply::new(json!({ "held": held }), Screen::default().line(line).hints(&[GO_ON.to_owned()]))
    }
}

impl Worker {
    fn run(self, context: &Context) -> Result<Reply> {
        let name = sys::text::require_text(&self.name.unwrap_or_else(Machine::host_name), "name")?;
        let name = sys::text::shorten(&sys::text::one_line(&name), 64);
        let member = match self.weft_url.zip(self.into) {
            Some((url, into)) => {
                Member::join(&context.machine, &RemoteUrl::parse(&url, &context.folder)?, &context.folder.join(into))?
            }
            None => operator(context)?,
        };
        let labels =
            self.label.iter().flat_map(|it| it.split(',')).filter(|it| !it.is_empty()).map(String::from).collect();
        fleet::Worker { member, name: name.clone(), jobs: self.jobs.into(), labels }
            .run(&TerminationSignal::watch()?)?;
        Reply::new(json!({ "worker": name }), Screen::default().line(format_args!("{name} has handed its tasks back.")))
    }
}

impl Dev {
    fn run(self, context: &Context) -> Result<Reply> {
        let dismissal = TerminationSignal::watch()?;
        let dev = fleet::dev::Dev::start(&operator(context)?, self.port, self.workers, self.jobs)?;
        let address = if self.port == 7233 { String::new() } else { format!("TEMPORAL_ADDRESS={} ", dev.address) };
        let screen = Screen::default()
            .line(format_args!(
                "Temporal is at {}, with {} in {}.",
                dev.address,
                count(self.workers.into(), "worker"),
                dev.folder.display()
            ))
            .hints(&[format!("in another terminal: {address}lyx fleet run"), "Ctrl-C ends it".to_owned()]);
        Ok(Reply::new(json!({ "address": dev.address, "folder": dev.folder, "workers": self.workers }), screen)?
            .then(move || dev.serve(&dismissal)))
    }
}
