//! From the words of `lyx run` to a task that is ready to drive. All that can be refused is refused before
//! anything is made.

use std::path::{Path, PathBuf};

use board::{BoardEntry, BoardEntryKind};
use evidence::{InferredCommand, ProjectFiles};
use fabric::{FolderContext, Hub, Pair, Slug, TaskOrigin};
use loom::{Access, Crew, Held, Recipe, Run, Site};
use settings::config::{self, Config};
use shed::{RowName, State, Walk};
use shuttle::{Meter, TaskDocument};
use status::Status;
use sys::{Error, ErrorCode, Machine, Result};
use task::weft::{STATUS, no_run};
use task::{Flags, Mode, Requests, Task, Verb, as_command, wants_no_tests};

pub struct Request<'a> {
    pub machine: &'a Machine,
    pub place: &'a FolderContext,
    /// The folder that relative paths start from.
    pub folder: &'a Path,
    pub intent: Option<String>,
    /// The task that was named, if any.
    pub slug: Option<Slug>,
    pub flags: Flags,
    /// Take the task even from another hub whose claim is live.
    pub takes_over: bool,
    /// The row before which the driver is to pause.
    pub until: Option<&'a str>,
}

/// Makes or finds the task, takes its lock, and marks it running unless it is done.
pub fn prepare(request: &Request<'_>) -> Result<Held> {
    request.place.hub.as_ref().map(config::share).transpose()?;
    let existing = request.find_pair()?;
    let task = existing.as_ref().map(task_of).transpose()?.flatten();
    match (existing, task, &request.intent) {
        (Some(pair), Some(task), Some(intent)) if task.intent != *intent => {
            Err(Error::new(ErrorCode::SlugTaken, format!("the task `{}` exists, with another intent", pair.slug))
                .hint("for a new task, give another --slug, from outside this task's worktree")
                .hint(format!("to go on with that one: lyx run --task {}", pair.slug)))
        }
        (Some(pair), Some(_), _) => request.resume(request.take(&pair)?),
        (None, _, Some(intent)) if request.slug.is_none() && request.is_a_slug(intent)? => Err(Error::new(
            ErrorCode::Usage,
            format!("`{intent}` is the name of a task, and here would be the intent of a new one"),
        )
        .hint(format!("to go on with that task: lyx run --task {intent}"))
        .hint("for a new one with these words, add --slug NAME")),
        (pair, _, Some(intent)) => match request.entry_with_intent(intent)? {
            Some(entry) => request.start_entry(pair, entry),
            None => request.start(pair, intent),
        },
        (pair, _, None) => match request.entry()? {
            Some(entry) => request.start_entry(pair, entry),
            None => Err(pair.map_or_else(|| request.nothing_to_resume(), |pair| no_run(&pair))),
        },
    }
}

fn task_of(pair: &Pair) -> Result<Option<Task>> {
    pair.snapshot()?.load(Task::PATH)
}

fn is_done(pair: &Pair) -> Result<bool> {
    Ok(pair.snapshot()?.load::<Walk>(STATUS)?.is_some_and(|walk| walk.state == State::Done))
}

impl Request<'_> {
    fn is_a_slug(&self, words: &str) -> Result<bool> {
        let slug = words.parse::<Slug>().ok().filter(|slug| slug.as_str() == words);
        let Some((hub, slug)) = self.place.hub.as_ref().zip(slug) else { return Ok(false) };
        Ok(hub.pair(&slug).exists()? || task::board_of(hub).entry(&slug).is_some())
    }

    fn take(&self, pair: &Pair) -> Result<Held> {
        let held = Held::here(pair)?;
        match config::remotes(&pair.hub)? {
            // There is nothing left to write, and so nothing to claim.
            Some(remotes)
                if is_done(pair)?
                    && (pair.is_behind_remote()?
                        || pair.require_can_continue().is_err()
                        || !pair.has_unpushed()?) =>
            {
                held.catch_up(&remotes).map(|_| held)
            }
            _ => held.claimed(self.takes_over),
        }
    }

    /// The board's entry for the task that is named, unless that is done.
    fn entry(&self) -> Result<Option<BoardEntry>> {
        let named = self.place.hub.as_ref().zip(self.slug.as_ref().or(self.place.task.as_ref()));
        let Some(entry) = named.and_then(|(hub, slug)| task::board_of(hub).entry(slug)) else { return Ok(None) };
        let slug = &entry.slug;
        if entry.kind == BoardEntryKind::Note {
            let error = Error::new(ErrorCode::NoTask, format!("`{slug}` is only a note"));
            return Err(error.hint(format!("lyx board promote-note {slug}")));
        }
        if !entry.faults.0.is_empty() {
            return Err(entry.faults.into_error(ErrorCode::BadInput).hint(format!("lyx board edit {slug}")));
        }
        let is_open =
            |other: &&Slug| named.and_then(|(hub, _)| task::board_of(hub).entry(other)).is_some_and(|it| !it.is_done());
        if let open @ [_, ..] = &Vec::from_iter(entry.after.iter().filter(is_open).map(Slug::as_str))[..] {
            log::warn!("on the board it comes after {}, which it now starts without", sys::text::list_first_few(open));
        }
        Ok(Some(entry).filter(|entry| !entry.is_done()))
    }

    /// The board's task that has not begun and has this intent, so that typing its words starts it with its flags.
    fn entry_with_intent(&self, intent: &str) -> Result<Option<BoardEntry>> {
        let Some(hub) = &self.place.hub else { return Ok(None) };
        let slug = self.slug.clone().or(self.place.task.clone()).or_else(|| Slug::candidates(intent).next());
        let entry =
            slug.and_then(|slug| task::board_of(hub).entry(&slug)).filter(|entry| entry.text.intent() == intent);
        let Some(entry) = entry.filter(|entry| entry.kind == BoardEntryKind::Task) else { return Ok(None) };
        Request { slug: Some(entry.slug), intent: None, flags: Flags::default(), ..*self }.entry()
    }

    /// The flags that are typed now go first, then the entry's own, and then those that a drain was given for it.
    fn start_entry(&self, existing: Option<Pair>, entry: BoardEntry) -> Result<Held> {
        let of_a_drain = self.place.hub.as_ref().map(|hub| task::flags_from_a_drain(hub, &entry)).transpose()?;
        // A pair has its parent already.
        let of_a_drain = of_a_drain.map(|flags| Flags { base: flags.base.filter(|_| existing.is_none()), ..flags });
        let flags = self.flags.clone().over(task::flags_of(&entry).over(of_a_drain.unwrap_or_default()));
        let subfolder = flags.folder.as_ref().map_or(self.place.subfolder.clone(), PathBuf::from);
        let place = &FolderContext { subfolder, ..self.place.clone() };
        Request { place, slug: Some(entry.slug), intent: None, flags, ..*self }.start(existing, &entry.text.intent())
    }

    /// The existing pair that the request means.
    fn find_pair(&self) -> Result<Option<Pair>> {
        let Some(hub) = &self.place.hub else { return Ok(None) };
        let here = self.place.task.as_ref().map(|slug| hub.pair(slug));
        let (None, Some(intent)) = (&self.slug, &self.intent) else {
            let pair = self.slug.as_ref().map(|slug| hub.pair(slug)).or(here);
            return Ok(if pair.as_ref().map(Pair::exists).transpose()? == Some(true) { pair } else { None });
        };
        // A pair without a run is taken too: it is `fabric add`'s, or what a crash left of this same request.
        let known = hub.slugs()?;
        let namesakes = Slug::candidates(intent).take(known.len() + 100).filter(|slug| known.contains(slug));
        for pair in here.into_iter().chain(namesakes.map(|slug| hub.pair(&slug))) {
            if task_of(&pair)?.is_none_or(|task| task.intent == *intent) {
                return Ok(Some(pair));
            }
        }
        Ok(None)
    }

    fn start(&self, existing: Option<Pair>, intent: &str) -> Result<Held> {
        let hub = self.place.hub.as_ref();
        let place = self.place;
        let base = self.flags.base.as_deref();
        let origin = match &existing {
            Some(pair) => self.retargeted(pair)?.working_in(place)?,
            None if self.flags.land == Some(Mode::Pr) => {
                Access::find(self.machine, place, &Config::load(hub)?)?.origin(place, base)?
            }
            None => TaskOrigin::choose(place, base)?,
        };
        let recipe = Recipe::find(self.flags.recipe.as_deref().unwrap_or(recipes::DEFAULT), hub, self.folder)?;
        self.require_ahead(&recipe, &recipe.graph.entry().name)?;
        let config = self.check_machine(&self.flags, &recipe)?;
        let stencils = settings::stencils_of(hub);
        let has = |name: &str| {
            existing
                .as_ref()
                .zip(name.parse::<TaskDocument>().ok())
                .is_some_and(|(pair, it)| pair.weft.join(it.path()).exists())
        };
        recipe
            .pitfalls(&stencils, has)
            .into_result(Some(()))
            .map_err(|faults| faults.into_error(ErrorCode::BadRecipe).hint("edit the recipe"))?;
        stencils.check_with(&recipe.briefs())?;

        let hub = crate::adopt::adopt(self.machine, self.place)?;
        let is_new = existing.is_none();
        let held = self.take(&existing.map_or_else(|| self.new_pair(&hub, intent), Ok)?)?;
        if task_of(&held.pair)?.is_some() {
            // Another lyx made it while this one waited.
            drop(held);
            return prepare(&Request {
                place: &FolderContext::of(&self.place.checkout)?,
                intent: Some(intent.to_owned()),
                slug: self.slug.clone(),
                flags: self.flags.clone(),
                ..*self
            });
        }
        let verify = if recipe.lands() || self.flags.verify.is_some() {
            self.choose_verify(&config, &hub, &origin)?
        } else {
            None
        };
        if is_new {
            self.mention_uncommitted_work(&hub, &origin)?;
            if self.flags.land.is_none() && recipe.lands() && hub.weft_url()?.is_none() {
                mention_the_remote(self.place, &origin.parent)?;
            }
            held.pair.create(&held.lock, &origin)?;
        }
        Requests::of(&held.pair).clear_pause()?;
        let rules = loom::rules_for(&config, &self.flags, &recipe, Some(&hub));
        let owner = place.git().committer()?;
        Run::begin(&held, &origin, Task::new(intent, self.flags.clone(), verify, rules, owner), recipe)?;
        Ok(held)
    }

    fn resume(&self, held: Held) -> Result<Held> {
        if is_done(&held.pair)? {
            if task_of(&held.pair)?.is_some_and(|task| task.updated(&self.flags) != task) {
                log::warn!("the task is done, so these flags change nothing");
                if self.flags.land == Some(Mode::Pr) {
                    log::warn!(
                        "for a pull request of its change: lyx loom fork {} --at Publish --land pr",
                        held.pair.slug
                    );
                }
            }
            // Opening it completes a checkout that a crash cut short.
            return held.store().map(|_| held);
        }
        status::require_not_by_hand(&Status::read(&held.pair)?)?;
        let mut run = Run::open(&held)?;
        let mut task = run.course.task.updated(&self.flags);
        let parent = self.retargeted(&held.pair)?.parent;
        let recipe =
            self.flags.recipe.as_ref().map(|name| Recipe::find(name, Some(&held.pair.hub), self.folder)).transpose()?;
        // A recipe is chosen once, so the command that began the task also resumes it.
        let recipe = recipe.filter(|new| !new.is_a_router() || run.course.recipe.is_a_router());
        let recipe = recipe.unwrap_or_else(|| run.course.recipe.clone());
        let config = self.check_machine(&task.flags, &recipe)?;
        task.rules = loom::rules_for(&config, &task.flags, &recipe, Some(&held.pair.hub));
        if let Some(command) = config.evidence.verify.as_ref().filter(|_| task.flags.verify.is_none() && recipe.lands())
        {
            task.verify = verify_setting(command, &held.pair.origin()?);
        }
        if recipe.graph.row(&run.course.walk.row).is_none() && !run.course.recipe.is_a_router() {
            let message = format!("the task is at the row `{}`, which that recipe does not have", run.course.walk.row);
            return Err(
                Error::new(ErrorCode::BadRecipe, message).hint("leave out --recipe, or start a new task with it")
            );
        }
        let from = recipe.graph.row(&run.course.walk.row).unwrap_or(recipe.entry_after_preflight());
        self.require_ahead(&recipe, &from.name)?;

        let is_merging = run.record.journal().work().merging().is_some()
            && held.pair.has_worktree()
            && held.pair.worktree()?.git().is_merging()?;
        if parent != run.course.parent && is_merging {
            let message = format!("the task is in the middle of merging {}", run.course.parent);
            return Err(Error::new(ErrorCode::WrongState, message)
                .hint(format!("first, in {}: git merge --abort", held.pair.warp.display())));
        }

        if (&task, &recipe.text, &parent) != (&run.course.task, &run.course.recipe.text, &run.course.parent) {
            run.apply(&Verb::Run { task: Box::new(task), recipe: recipe.text, parent })?;
        }
        Requests::of(&held.pair).clear_pause()?;
        Requests::of(&held.pair).take_yield()?;
        run.course.walk.resume();
        run.save("Resume")?;
        Ok(held)
    }

    /// The row of `--until` may be one of a recipe that is yet to be chosen.
    fn require_ahead(&self, recipe: &Recipe, from: &RowName) -> Result<()> {
        let Some(row) = self.until else { return Ok(()) };
        let has_it = |(name, text): (String, String)| {
            Recipe::parse(name.as_ref(), text).is_ok_and(|it| it.require_ahead(&it.graph.entry().name, row).is_ok())
        };
        let may_come = recipe.is_a_router() && Recipe::choices(self.place.hub.as_ref(), true).into_iter().any(has_it);
        if may_come { Ok(()) } else { recipe.require_ahead(from, row) }
    }

    /// The pair's origin, with the parent that `--base` names now.
    fn retargeted(&self, pair: &Pair) -> Result<TaskOrigin> {
        let origin = pair.origin()?;
        let Some(base) = &self.flags.base else { return Ok(origin) };
        Ok(TaskOrigin { parent: TaskOrigin::choose(&FolderContext::in_pair(pair), Some(base))?.parent, ..origin })
    }

    fn check_machine(&self, flags: &Flags, recipe: &Recipe) -> Result<Config> {
        let config = Config::load(self.place.hub.as_ref())?;
        (flags.land == Some(Mode::Pr)).then(|| Access::find(self.machine, self.place, &config)).transpose()?;
        let meter = Meter { folder: self.folder.to_owned() };
        let status = Vec::new();
        Crew::new(&config, flags, recipe, Site { machine: self.machine, owner: self.folder, meter, status })?;
        Ok(config)
    }

    fn new_pair(&self, hub: &Hub, intent: &str) -> Result<Pair> {
        if let Some(slug) = &self.slug {
            return Ok(hub.pair(slug));
        }
        // A pair that another lyx has just made for the same intent is this task, not an obstacle.
        let board = task::board_of(hub);
        let is_ours = |pair: &Pair| Ok::<_, Error>(task_of(pair)?.is_none_or(|task| task.intent == intent));
        let is_anothers =
            |slug: &Slug| board.entry(slug).is_some_and(|entry| entry.text.intent() != intent || entry.is_done());
        hub.pair_among(Slug::candidates(intent).filter(|slug| !is_anothers(slug)), is_ours)
    }

    fn choose_verify(&self, config: &Config, hub: &Hub, origin: &TaskOrigin) -> Result<Option<String>> {
        if let Some(command) = &self.flags.verify {
            return Ok(as_command(command));
        }
        if let Some(command) = &config.evidence.verify {
            return Ok(verify_setting(command, origin));
        }
        let warp = hub.warp();
        let survey = ProjectFiles::of(self.machine, &hub.source_checkout, &warp, &origin.base)?;
        let proposal = origin.folder.ancestors().enumerate().find_map(|(depth, folder)| {
            let found = survey.verify_command(folder)?;
            Some(InferredCommand { command: fabric::command_from_ancestor(depth, &found.command), ..found })
        });
        match &proposal {
            Some(found) => log::warn!(
                "the change must pass `{}`, going by {}; --verify CMD sets another",
                found.command,
                found.source.display()
            ),
            None => log::warn!(
                "no test command was found, so the change will wait for your approval; --verify CMD sets one"
            ),
        }
        Ok(proposal.map(|found| found.command))
    }

    fn mention_uncommitted_work(&self, hub: &Hub, origin: &TaskOrigin) -> Result<()> {
        let git = self.place.git();
        let marker = hub.landing_paths(&origin.parent).move_marker;
        let tip = git.tip(&origin.parent)?;
        let mut edits = if self.place.task.is_none() { git.changes_by_folder()? } else { Vec::new() };
        edits.retain(git::UncommittedChange::is_tracked);
        // Another task's landing writes its files before it moves the branch, and they are not the user's.
        if !edits.is_empty() && !marker.exists() && git.tip(&origin.parent)? == tip {
            log::warn!(
                "the task starts from your last commit, without your uncommitted changes to {}",
                git::UncommittedChange::name_some(&edits)
            );
        }
        Ok(())
    }

    fn nothing_to_resume(&self) -> Error {
        match (&self.place.hub, &self.slug) {
            (Some(hub), Some(slug)) => hub.pair(slug).not_found_error(),
            (hub, _) => {
                let error =
                    Error::new(ErrorCode::NoTask, "there is no intent to start from, and no task here to resume");
                let slugs = hub.as_ref().and_then(|hub| hub.slugs().ok()).unwrap_or_default();
                slugs.iter().take(5).fold(error.hint("lyx run \"WHAT TO DO\""), |error, slug| {
                    error.hint(format!("lyx run --task {slug}"))
                })
            }
        }
    }
}

/// The `verify` setting, which is meant for the top of a checkout, as a task's command.
fn verify_setting(command: &str, origin: &TaskOrigin) -> Option<String> {
    as_command(command)
        .map(|command| if wants_no_tests(&command) { command } else { origin.command_from_top(&command) })
}

/// Where the remote's branch is protected, a commit on the local one is a dead end.
fn mention_the_remote(place: &FolderContext, parent: &git::Branch) -> Result<()> {
    if let Some(remote) = place.git().setting(&format!("branch.{parent}.remote"))?.filter(|remote| remote != ".") {
        let remote = git::without_secrets(&remote);
        log::info!("it will land on your {parent}, and push nothing to {remote}; for a pull request, add --land pr");
    }
    Ok(())
}
