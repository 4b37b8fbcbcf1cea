//! The tools. Every prompt of a client pays for their descriptions, so they are few and short.

use contracts::{Contract, VerificationState as Verification, change};
use formats::contract::ContractProvenance;
use records::{PacketFocus, Record, RecordKind, RecordState};
use rmcp::model::ToolAnnotations;
use serde::Serialize;
use serde_json::{Map, Value, json};
use status::{Agenda, Status};
use steering::contract_verbs::Request;
use sys::{Error, ErrorCode, Result, envelope};
use view_models::RecordView;

use crate::call::Shape::{self, Flag, Needed, Text, Texts};
use crate::call::{ACTOR, Call};

/// The most entries of a list in one answer.
const LISTED: usize = 100;

pub(crate) struct Tool {
    pub name: &'static str,
    about: &'static str,
    pub arguments: &'static [(&'static str, Shape)],
    /// Whether it changes the board.
    pub writes: bool,
    pub run: fn(&Call<'_>) -> Result<Value>,
}

const fn tool(
    name: &'static str,
    about: &'static str,
    arguments: &'static [(&str, Shape)],
    run: fn(&Call<'_>) -> Result<Value>,
) -> Tool {
    Tool { name, about, arguments, writes: false, run }
}

const fn writes(tool: Tool) -> Tool {
    Tool { writes: true, ..tool }
}

pub(crate) const TOOLS: &[Tool] = &[
    tool(
        "get_contract",
        "A unit's contract, the signatures it calls, and its callers.",
        &[("name", Needed)],
        get_contract,
    ),
    tool(
        "get_dependents",
        "The contracts that depend on one.",
        &[("name", Needed), ("transitive", Flag)],
        get_dependents,
    ),
    tool("list_contracts", "Contracts' names, by whether they have passed as they are.", &[], list_contracts),
    tool(
        "verify",
        "Run contracts' tests, unless cached. No names: all. radius: their dependents too.",
        &[("names", Texts), ("radius", Flag)],
        verify,
    ),
    tool(
        "find_records",
        "The project's decisions: by id, by code (PATH or PATH::SYMBOL), or by query.",
        &[("id", Text), ("paths", Texts), ("query", Text)],
        find_records,
    ),
    tool("list_tasks", "The board's tasks.", &[], list_tasks),
    tool("task_status", "How a task's run stands. Default: this worktree's.", &[("slug", Text)], task_status),
    writes(tool(
        "put_contract",
        "Add or change a contract (name, signature, deps, invariants, examples: [{in, out}], tests, impl). Says what that invalidates.",
        &[("yaml", Needed)],
        put_contract,
    )),
    writes(tool(
        "add_record",
        "Draft a decision, for the user to accept.",
        &[("text", Needed), ("rationale", Text), ("kind", Text)],
        add_record,
    )),
    writes(tool(
        "add_task",
        "Put a task on the board. after: the slugs it waits for.",
        &[("text", Needed), ("slug", Text), ("after", Texts)],
        add_task,
    )),
];

impl Tool {
    pub fn described(&self) -> rmcp::model::Tool {
        let properties = Map::from_iter(self.arguments.iter().map(|(name, shape)| (name.to_string(), shape.schema())));
        let needed = Vec::from_iter(self.arguments.iter().filter(|(_, shape)| *shape == Needed).map(|(name, _)| *name));
        let mut schema =
            Map::from_iter([("type".to_owned(), json!("object")), ("properties".to_owned(), properties.into())]);
        schema.extend((!needed.is_empty()).then(|| ("required".to_owned(), json!(needed))));
        // Tests run the project's code, so a client must not take `verify` for harmless.
        rmcp::model::Tool::new(self.name, self.about, schema)
            .annotate(ToolAnnotations::new().read_only(!self.writes && self.name != "verify"))
    }
}

fn answer(fields: impl Serialize) -> Result<Value> {
    envelope::fields(fields).map(|fields| envelope::build(fields, None))
}

fn get_contract(call: &Call<'_>) -> Result<Value> {
    let book = steering::contract_verbs::book(&call.place)?;
    answer(book.packet(book.require(call.text("name"))?))
}

fn get_dependents(call: &Call<'_>) -> Result<Value> {
    let book = steering::contract_verbs::book(&call.place)?;
    let name = &book.require(call.text("name"))?.name;
    answer(json!({ "name": name, "dependents": book.dependents(name, call.flag("transitive")) }))
}

fn list_contracts(call: &Call<'_>) -> Result<Value> {
    let standings = steering::contract_verbs::standings(call.machine, &call.place, call.interrupt)?;
    let names = |is_meant: &dyn Fn(&contracts::ContractStatus) -> bool| {
        Value::from_iter(standings.iter().filter(|it| is_meant(it)).map(|it| it.name.as_str()))
    };
    let states = [Verification::Verified, Verification::Stale, Verification::SpecOnly, Verification::Error];
    let lists = states.map(|state| (state.to_string(), names(&|it| it.state == state))).into_iter();
    let lists = lists.chain([("inferred".to_owned(), names(&|it| !it.inferred.is_empty()))]);
    answer(Map::from_iter(lists.filter(|(_, names)| *names != json!([]))))
}

/// A test that fails is an answer, and no error of the tool's.
fn verify(call: &Call<'_>) -> Result<Value> {
    let request = Request { names: call.texts("names"), radius: call.flag("radius"), ..Request::default() };
    let verified = steering::contract_verbs::verify(call.machine, &call.place, &request, call.interrupt)?;
    Ok(envelope::build(envelope::fields(&verified)?, verified.error().as_ref()))
}

fn find_records(call: &Call<'_>) -> Result<Value> {
    let place = &call.place;
    let paths = call.texts("paths");
    match (call.text("id"), &paths[..], call.text("query").trim()) {
        (id, [], "") if !id.is_empty() => {
            let RecordView { record, drift, .. } = RecordView::read(place, id)?;
            record
                .is_in_force()
                .then_some(())
                .ok_or_else(|| Error::new(ErrorCode::WrongState, format!("{} is {}", record.id, record.own.state)))?;
            answer(
                json!({ "id": record.id, "kind": record.kind, "text": record.text, "rationale": record.own.rationale, "criteria": record.own.criteria, "anchors": record.summary().anchors, "drift": drift }),
            )
        }
        ("", [_, ..], "") => {
            let top = format!("{}/", place.checkout.display());
            let targets =
                paths.iter().map(|path| path.strip_prefix(&top).unwrap_or(path).parse()).collect::<Result<_>>()?;
            answer(
                json!({ "text": steering::record_verbs::packet(place, &PacketFocus { targets, ..PacketFocus::default() }, None)?.text }),
            )
        }
        ("", [], query) if !query.is_empty() => {
            let hits = steering::record_verbs::search(place, Some(call.machine), query, Record::is_in_force)?;
            answer(json!({ "records": Vec::from_iter(hits.iter().take(10).map(|hit| &hit.record)) }))
        }
        _ => Err(Error::new(ErrorCode::Usage, "give one of `id`, `paths` and `query`")),
    }
}

fn list_tasks(call: &Call<'_>) -> Result<Value> {
    let Agenda { tasks, .. } = call.place.hub.as_ref().map(Agenda::of_hub).transpose()?.unwrap_or_default();
    let lines = tasks.iter().take(LISTED).map(|it| json!({ "slug": it.slug, "title": it.title, "status": it.status }));
    answer(json!({ "tasks": Value::from_iter(lines), "more": tasks.len().saturating_sub(LISTED) }))
}

fn task_status(call: &Call<'_>) -> Result<Value> {
    let hub = call.place.require_hub()?;
    let typed = Some(call.text("slug")).filter(|it| !it.is_empty());
    let slug = typed.map(str::parse).transpose()?.or(call.place.task.clone());
    let slug = slug.ok_or_else(|| {
        Error::new(ErrorCode::NoTask, "this is no task's worktree").hint("give `slug`; list_tasks has them")
    })?;
    let status = match (Status::read(&hub.pair(&slug)), status::Item::read(hub, &slug)) {
        (Err(error), Ok((item, _))) if error.code == ErrorCode::NoTask => {
            return answer(json!({ "task": slug, "state": item.status, "reason": item.reason }));
        }
        (status, _) => status?,
    };
    let mut fields = envelope::fields(status)?;
    let kept = ["task", "state", "row", "reason", "findings", "hints", "landed", "pull_request", "warp", "cost"];
    fields.retain(|key, _| kept.contains(&key.as_str()));
    answer(fields)
}

fn put_contract(call: &Call<'_>) -> Result<Value> {
    let mut contract = Contract::parse("yaml", call.text("yaml").as_bytes())
        .map_err(|faults| faults.into_error(ErrorCode::BadInput))?;
    // Only a person confirms one.
    if steering::contract_verbs::book(&call.place)?.get(&contract.name).is_some_and(Contract::is_inferred) {
        contract.status = ContractProvenance::Inferred;
    }
    answer(call.write(|writer| Ok((format!("Put {}", contract.name), change::put(writer, &contract)?)))?)
}

fn add_record(call: &Call<'_>) -> Result<Value> {
    let kind =
        Some(call.text("kind")).filter(|it| !it.is_empty()).map_or(Some(RecordKind::default()), RecordKind::named);
    let kind = kind.ok_or_else(|| {
        Error::new(ErrorCode::BadInput, "`kind` must be one such as requirement, spec, rule, pattern or finding")
    })?;
    let mut record = Record::new(kind, &sys::text::require_text(call.text("text"), "text")?, ACTOR);
    record.own.state = RecordState::Draft;
    record.own.rationale = call.text("rationale").trim().to_owned();
    let (id, is_new) = call.write(|writer| writer.add(record).map(|added| (format!("Draft {}", added.0), added)))?;
    answer(json!({ "id": id, "is_new": is_new, "hints": ["the user accepts it with: lyx record triage"] }))
}

fn add_task(call: &Call<'_>) -> Result<Value> {
    let mut text = board::EntryText::from_plain_text(&sys::text::require_text(call.text("text"), "text")?);
    let after = call.texts("after");
    text.fields.extend((!after.is_empty()).then(|| ("after".to_owned(), after.join(", "))));
    let slug = Some(call.text("slug")).filter(|it| !it.is_empty()).map(str::parse).transpose()?;
    answer(json!({ "slug": steering::board_edit::add(&call.hub()?, board::BoardEntryKind::Task, slug, text)? }))
}
