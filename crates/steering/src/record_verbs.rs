//! Where the hub's records meet its tasks, its checks and its board.

use std::collections::BTreeSet;

use board::EntryText;
use burler::{Feedback, objections};
use evidence::{CheckJob, CheckJobKind, CheckLocation, Checker};
use fabric::{FolderContext, Hub, Pair, Slug};
use formats::discussion::DiscussionDecision;
use records::capture::{self, LandedDecisions};
use records::search::{RecordSearchHit, RecordSearcher};
use records::{
    PacketBuilder, PacketFocus, ProjectCode, Record, RecordCatalog, RecordId, RecordKind, RecordPacket, RecordStore,
    RecordStoreWriter,
};
use serde::Serialize;
use settings::config::{self, Config};
use shuttle::TaskDocument;
use status::{Status, history};
use sys::text::{count, one_line, shorten};
use sys::{Error, Interrupt, Machine, Result, fs};

/// How one record's test has gone.
#[derive(Debug, Serialize)]
pub struct Tested {
    pub command: String,
    pub passed: bool,
    /// What is wrong, unless it has passed.
    pub failure: Option<String>,
    /// The records that it has made `implemented`.
    pub advanced: Vec<RecordId>,
}

/// Makes one commit of what `change` does, and shares it. `change` gives that commit's subject too.
pub fn write<T>(hub: &Hub, by: &str, change: impl FnOnce(&mut RecordStoreWriter) -> Result<(String, T)>) -> Result<T> {
    let mut writer = RecordStoreWriter::open(hub, by)?;
    let (subject, result) = change(&mut writer)?;
    writer.commit(&subject)?.then(|| config::share(hub)).transpose().map(|_| result)
}

/// The user, as an actor of OKF.
pub fn person(hub: &Hub) -> Result<String> {
    let identity = hub.warp().committer()?;
    Ok(format!("human:{}", identity.rsplit('<').next().unwrap_or_default().trim_end_matches('>')))
}

/// Empty without a hub.
pub fn catalog(place: &FolderContext) -> Result<RecordCatalog> {
    Ok(place.hub.as_ref().map(|hub| RecordStore::of(hub).catalog()).transpose()?.unwrap_or_default())
}

/// What an agent is told of the records about `focus`, within the hub's budget unless another is given.
pub fn packet(place: &FolderContext, focus: &PacketFocus, budget: Option<usize>) -> Result<RecordPacket> {
    let Some(hub) = &place.hub else { return Ok(RecordPacket::default()) };
    let usual = config::records_of(Some(hub))?.delivery(hub);
    PacketBuilder { budget: budget.unwrap_or(usual.budget), ..usual }
        .packet(&ProjectCode::in_worktree(&place.checkout), focus)
}

/// Has `ask` search `records`: by their meaning too if `machine` is given and the hub has a server for that.
pub fn searching<T>(
    hub: &Hub,
    machine: Option<&Machine>,
    records: Vec<&Record>,
    ask: impl FnOnce(&RecordSearcher<'_>) -> Result<T>,
) -> Result<T> {
    let embedder =
        machine.map(|machine| config::records_of(Some(hub)).map(|it| it.embedder(machine))).transpose()?.flatten();
    ask(&RecordSearcher::among(records, &RecordStore::of(hub), embedder.as_ref())?)
}

/// Among the records that are `wanted`, the best first.
pub fn search(
    place: &FolderContext,
    machine: Option<&Machine>,
    query: &str,
    is_wanted: impl Fn(&Record) -> bool,
) -> Result<Vec<RecordSearchHit>> {
    let (Some(hub), catalog) = (&place.hub, catalog(place)?) else { return Ok(Vec::new()) };
    searching(hub, machine, catalog.all().filter(|it| is_wanted(it)).collect(), |searcher| searcher.find(query))
}

/// Runs the tests of the records that are named and of those that serve them, or of all, in the checkout as it is.
pub fn verify(
    machine: &Machine,
    place: &FolderContext,
    named: &[String],
    interrupt: &Interrupt,
) -> Result<Vec<Tested>> {
    let hub = place.require_hub()?;
    let catalog = catalog(place)?;
    let git = place.git();
    let ids = named.iter().map(|typed| catalog.require(typed).map(|it| &it.id)).collect::<Result<BTreeSet<_>>>()?;
    let is_meant = |record: &&Record| {
        ids.is_empty() || catalog.with_implemented_or_validated(record).iter().any(|it| ids.contains(&it.id))
    };
    let commands =
        BTreeSet::from_iter(catalog.in_force().filter(is_meant).filter_map(|record| record.own.test.as_deref()));
    if commands.is_empty() {
        return Err(
            Error::new(sys::ErrorCode::BadInput, "there is no test to run").hint("lyx record edit ID --test COMMAND")
        );
    }
    let test = |checker: &Checker, command: &str| {
        log::info!("running `{command}`");
        let job = CheckJob {
            command,
            checkout: &git,
            folder: &place.checkout,
            site: CheckLocation::Task,
            kind: CheckJobKind::Check,
        };
        let ran = checker
            .wait_and_run(job, 0, interrupt)?
            .ok_or_else(|| Error::new(sys::ErrorCode::Paused, "it was stopped"))?;
        let note =
            |writer: &mut RecordStoreWriter| Ok(("Note a test that has passed".to_owned(), writer.note_pass(command)?));
        let advanced = if ran.passed() { write(hub, "process:lyx", note)? } else { Vec::new() };
        Ok(Tested {
            command: command.to_owned(),
            passed: ran.passed(),
            failure: (!ran.passed()).then(|| ran.describe(command)),
            advanced,
        })
    };
    let all = |checker: &Checker| commands.into_iter().map(|command| test(checker, command)).collect();
    crate::contract_verbs::with_checker(machine, place, &Config::load(Some(hub))?, all)
}

/// Puts a task on the board that is to meet the record. Its id there brings the record into each prompt.
pub fn to_task(
    hub: &Hub,
    record: &Record,
    slug: Option<Slug>,
    fields: std::collections::BTreeMap<String, String>,
) -> Result<Slug> {
    if !record.is_in_force() {
        let message = format!("{} is {}, and so not in force", record.id, record.own.state);
        return Err(Error::new(sys::ErrorCode::WrongState, message).hint(format!(
            "lyx record set-status {} {}",
            record.id,
            record.kind.first_state()
        )));
    }
    let list = |heading: &str, items: Vec<String>| {
        (!items.is_empty()).then(|| format!("{heading}:\n- {}", items.join("\n- ")))
    };
    let parts = [
        Some(format!("Implement {} ({}).", record.id, record.kind.okf_type().to_lowercase())),
        Some(record.text.clone()).filter(|text| *text != record.title()),
        Some(format!("Why: {}", record.own.rationale)).filter(|_| !record.own.rationale.is_empty()),
        list(
            "It is met when",
            record
                .own
                .criteria
                .iter()
                .cloned()
                .chain(record.own.test.iter().map(|it| format!("`{it}` passes")))
                .collect(),
        ),
        list("Its code", record.own.anchors.iter().map(|anchor| anchor.at.to_string()).collect()),
    ];
    let body = parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    crate::board_edit::add(hub, board::BoardEntryKind::Task, slug, EntryText { title: record.title(), body, fields })
}

/// Once a task has landed or is handed off. That matters more than its records, so a failure is only a note.
pub(crate) fn keep(pair: &Pair, status: &Status) {
    let mark = pair.scratch.join("records-kept");
    if status.is_done() && status.landed.as_ref().or(status.handoff.as_ref()).is_some() && !mark.exists() {
        let kept = learn_from(pair, status).and_then(|is_kept| if is_kept { fs::write(&mark, "") } else { Ok(()) });
        kept.unwrap_or_else(|error| log::warn!("the decisions of `{}` are not kept: {error}", pair.slug));
    }
}

/// Says whether there was anything to do.
fn learn_from(pair: &Pair, status: &Status) -> Result<bool> {
    let hub = &pair.hub;
    let git = pair.hub.warp();
    let weft = pair.snapshot()?;
    let settings = config::records_of(Some(hub))?;
    let discussion = weft.read(TaskDocument::Discussion.path())?.unwrap_or_default();
    let decisions = formats::discussion::decisions(&discussion).into_iter().filter(|_| settings.capture);
    let objections = objections(&Feedback::in_snapshot(&weft)?);
    let decisions =
        capture::worth_keeping(decisions.map(|it| qualified(it, &status.amendments, &objections)).collect());
    if decisions.is_empty() && !RecordStore::of(hub).exists() {
        return Ok(false);
    }
    let (base, head) = history::ends_of_change(pair)?;
    let landed = status.landed.as_ref().filter(|commit| git.has(commit).unwrap_or(false));
    let [before, after, code] =
        [&base, &head, landed.unwrap_or(&head)].map(|commit| ProjectCode::in_commit(&git, commit));
    let mut changes = Vec::new();
    let is_test = Config::load(Some(hub))?.evidence.tests.matcher();
    for path in git.paths_changed(&base, &head)?.iter().filter(|path| !is_test(path)) {
        changes.extend(after.changes_since(&before, &path.to_string_lossy())?);
    }
    let kind = if settings.require_spec { RecordKind::Spec } else { RecordKind::Requirement };
    let drafts = write(hub, "process:lyx", |writer| {
        let drafts = writer.capture_landing(&LandedDecisions {
            task: pair.slug.as_str(),
            kind,
            decisions,
            code: &code,
            changes,
        })?;
        // Records are about the branch that the user has checked out.
        if landed.is_some() && git.current_branch()?.as_ref() == Some(&status.parent) {
            let tree = git.tree_of(&head)?;
            for evidence in
                task::weft::evidence(&weft)?.iter().filter(|it| it.passed && it.claim.subject == tree.as_str())
            {
                let evidence::EvidenceKind::Check { command, .. } = &evidence.claim.kind else { continue };
                writer.note_pass(command)?;
            }
            writer.advance(&code, settings.stretch)?;
        }
        Ok((format!("Keep what {} has decided", pair.slug), drafts))
    })?;
    if !drafts.is_empty() {
        log::info!(
            "it has left {}, which no agent sees until you accept: lyx record triage",
            count(drafts.len(), "draft record")
        );
    }
    Ok(true)
}

/// Amendments and objections leave the discussion as it is, so whoever reads one of its decisions must be told.
fn qualified(decision: DiscussionDecision, amendments: &[String], objections: &[String]) -> DiscussionDecision {
    let amended = amendments.iter().map(|text| ("An amendment to the task", text));
    let later = amended.chain(objections.iter().map(|text| ("A reviewer", text)));
    let caveats = later.map(|(who, text)| format!("{who} overrules this where they differ: {}", shorten(text, 300)));
    let parts = Vec::from_iter([decision.why].into_iter().chain(caveats));
    DiscussionDecision { why: one_line(&parts.join(" ")), ..decision }
}
