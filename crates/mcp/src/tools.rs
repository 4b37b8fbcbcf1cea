//! The MCP tools. A client puts their descriptions into every prompt, so the tools are few and the descriptions short.

use contracts::{Contract, VerificationState, change};
use formats::contract::ContractProvenance;
use records::{PacketFocus, Record, RecordKind, RecordState};
use rmcp::model::ToolAnnotations;
use serde::Serialize;
use serde_json::{Map, Value, json};
use status::{TaskList, TaskStatus};
use steering::contract_verbs::VerificationRequest;
use sys::{Error, ErrorCode, Result, envelope};
use view_models::RecordView;

use crate::call::ArgumentType::{self, Flag, RequiredText, Text, TextList};
use crate::call::{ACTOR, ToolCall};

/// The most tasks that `list_tasks` returns.
const LISTED_TASK_LIMIT: usize = 100;

/// One tool that the MCP server offers: its name, description and arguments, and the function that runs it.
pub(crate) struct ToolDefinition {
    pub name: &'static str,
    description: &'static str,
    /// The name and the type of each argument.
    pub arguments: &'static [(&'static str, ArgumentType)],
    /// Whether the tool changes the board. A restricted server does not offer such a tool.
    pub writes: bool,
    /// Runs the tool, and returns its JSON answer.
    pub run: fn(&ToolCall<'_>) -> Result<Value>,
}

/// Defines a tool that does not change the board.
const fn tool(
    name: &'static str,
    description: &'static str,
    arguments: &'static [(&str, ArgumentType)],
    run: fn(&ToolCall<'_>) -> Result<Value>,
) -> ToolDefinition {
    ToolDefinition { name, description, arguments, writes: false, run }
}

/// Marks `tool` as one that changes the board.
const fn writes(tool: ToolDefinition) -> ToolDefinition {
    ToolDefinition { writes: true, ..tool }
}

/// Every tool, in the order in which a client is told of them.
pub(crate) const TOOLS: &[ToolDefinition] = &[
    tool(
        "get_contract",
        "A unit's contract, the signatures it calls, and its callers.",
        &[("name", RequiredText)],
        get_contract,
    ),
    tool(
        "get_dependents",
        "The contracts that depend on one.",
        &[("name", RequiredText), ("transitive", Flag)],
        get_dependents,
    ),
    tool("list_contracts", "Contracts' names, by whether they have passed as they are.", &[], list_contracts),
    tool(
        "verify",
        "Run contracts' tests, unless cached. No names: all. radius: their dependents too.",
        &[("names", TextList), ("radius", Flag)],
        verify,
    ),
    tool(
        "find_records",
        "The project's decisions: by id, by code (PATH or PATH::SYMBOL), or by query.",
        &[("id", Text), ("paths", TextList), ("query", Text)],
        find_records,
    ),
    tool("list_tasks", "The board's tasks.", &[], list_tasks),
    tool("task_status", "How a task's run stands. Default: this worktree's.", &[("slug", Text)], task_status),
    writes(tool(
        "put_contract",
        "Add or change a contract (name, signature, deps, invariants, examples: [{in, out}], tests, impl). Says what that invalidates.",
        &[("yaml", RequiredText)],
        put_contract,
    )),
    writes(tool(
        "add_record",
        "Draft a decision, for the user to accept.",
        &[("text", RequiredText), ("rationale", Text), ("kind", Text)],
        add_record,
    )),
    writes(tool(
        "add_task",
        "Put a task on the board. after: the slugs it waits for.",
        &[("text", RequiredText), ("slug", Text), ("after", TextList)],
        add_task,
    )),
];

impl ToolDefinition {
    /// Returns the tool as the protocol describes it, with a JSON Schema of its arguments.
    pub fn to_mcp_tool(&self) -> rmcp::model::Tool {
        let properties = Map::from_iter(
            self.arguments.iter().map(|(name, argument_type)| (name.to_string(), argument_type.schema())),
        );
        let required = Vec::from_iter(
            self.arguments.iter().filter(|(_, argument_type)| *argument_type == RequiredText).map(|(name, _)| *name),
        );
        let mut schema =
            Map::from_iter([("type".to_owned(), json!("object")), ("properties".to_owned(), properties.into())]);
        schema.extend((!required.is_empty()).then(|| ("required".to_owned(), json!(required))));
        // Tests run the project's code, so a client must not take `verify` for harmless.
        rmcp::model::Tool::new(self.name, self.description, schema)
            .annotate(ToolAnnotations::new().read_only(!self.writes && self.name != "verify"))
    }
}

/// Returns `fields` in the JSON object of a command that has succeeded.
fn success_reply(fields: impl Serialize) -> Result<Value> {
    envelope::fields(fields).map(|fields| envelope::build(fields, None))
}

fn get_contract(call: &ToolCall<'_>) -> Result<Value> {
    let graph = steering::contract_verbs::graph(&call.folder_context)?;
    success_reply(graph.packet(graph.require(call.text("name"))?))
}

fn get_dependents(call: &ToolCall<'_>) -> Result<Value> {
    let graph = steering::contract_verbs::graph(&call.folder_context)?;
    let name = &graph.require(call.text("name"))?.name;
    success_reply(json!({ "name": name, "dependents": graph.dependents(name, call.flag("transitive")) }))
}

/// Returns the contracts' names by verification state, and under `inferred` those that rest on an inferred contract.
/// Empty lists are left out.
fn list_contracts(call: &ToolCall<'_>) -> Result<Value> {
    let statuses = steering::contract_verbs::statuses(call.machine, &call.folder_context, call.interrupt)?;
    let names = |is_meant: &dyn Fn(&contracts::ContractStatus) -> bool| {
        Value::from_iter(statuses.iter().filter(|it| is_meant(it)).map(|it| it.name.as_str()))
    };
    let states =
        [VerificationState::Verified, VerificationState::Stale, VerificationState::SpecOnly, VerificationState::Error];
    let lists = states.map(|state| (state.to_string(), names(&|it| it.state == state))).into_iter();
    let lists = lists.chain([("inferred".to_owned(), names(&|it| !it.inferred.is_empty()))]);
    success_reply(Map::from_iter(lists.filter(|(_, names)| *names != json!([]))))
}

/// Runs contracts' tests. A test that fails is reported in the answer, and is not an error of the tool.
fn verify(call: &ToolCall<'_>) -> Result<Value> {
    let request = VerificationRequest {
        names: call.text_list("names"),
        radius: call.flag("radius"),
        ..VerificationRequest::default()
    };
    let verified = steering::contract_verbs::verify(call.machine, &call.folder_context, &request, call.interrupt)?;
    Ok(envelope::build(envelope::fields(&verified)?, verified.error().as_ref()))
}

/// Returns one record in force by its `id`, the packet of records about `paths`, or the ten best matches of `query`.
fn find_records(call: &ToolCall<'_>) -> Result<Value> {
    let folder_context = &call.folder_context;
    let paths = call.text_list("paths");
    match (call.text("id"), &paths[..], call.text("query").trim()) {
        (id, [], "") if !id.is_empty() => {
            let RecordView { record, drift, .. } = RecordView::read(folder_context, id)?;
            record
                .is_in_force()
                .then_some(())
                .ok_or_else(|| Error::new(ErrorCode::WrongState, format!("{} is {}", record.id, record.own.state)))?;
            success_reply(json!({
                "id": record.id,
                "kind": record.kind,
                "text": record.text,
                "rationale": record.own.rationale,
                "criteria": record.own.criteria,
                "anchors": record.summary().anchors,
                "drift": drift,
            }))
        }
        ("", [_, ..], "") => {
            let top = format!("{}/", folder_context.checkout.display());
            let targets =
                paths.iter().map(|path| path.strip_prefix(&top).unwrap_or(path).parse()).collect::<Result<_>>()?;
            let focus = PacketFocus { targets, ..PacketFocus::default() };
            success_reply(json!({ "text": steering::record_verbs::packet(folder_context, &focus, None)?.text }))
        }
        ("", [], query) if !query.is_empty() => {
            let hits = steering::record_verbs::search(folder_context, Some(call.machine), query, Record::is_in_force)?;
            success_reply(json!({ "records": Vec::from_iter(hits.iter().take(10).map(|hit| &hit.record)) }))
        }
        _ => Err(Error::new(ErrorCode::Usage, "give one of `id`, `paths` and `query`")),
    }
}

fn list_tasks(call: &ToolCall<'_>) -> Result<Value> {
    let TaskList { tasks, .. } =
        call.folder_context.hub.as_ref().map(TaskList::of_hub).transpose()?.unwrap_or_default();
    let lines = tasks
        .iter()
        .take(LISTED_TASK_LIMIT)
        .map(|it| json!({ "slug": it.slug, "title": it.title, "status": it.status }));
    success_reply(json!({ "tasks": Value::from_iter(lines), "more": tasks.len().saturating_sub(LISTED_TASK_LIMIT) }))
}

/// Returns the main fields of a task's status; for a task that has not begun, its state on the board.
fn task_status(call: &ToolCall<'_>) -> Result<Value> {
    let hub = call.folder_context.require_hub()?;
    let typed = Some(call.text("slug")).filter(|it| !it.is_empty());
    let slug = typed.map(str::parse).transpose()?.or(call.folder_context.task.clone());
    let slug = slug.ok_or_else(|| {
        Error::new(ErrorCode::NoTask, "this is no task's worktree").hint("give `slug`; list_tasks has them")
    })?;
    let status = match (TaskStatus::read(&hub.pair(&slug)), status::ListedTask::read(hub, &slug)) {
        (Err(error), Ok((item, _))) if error.code == ErrorCode::NoTask => {
            return success_reply(json!({ "task": slug, "state": item.status, "reason": item.reason }));
        }
        (status, _) => status?,
    };
    let mut fields = envelope::fields(status)?;
    let kept = ["task", "state", "row", "reason", "findings", "hints", "landed", "pull_request", "warp", "cost"];
    fields.retain(|key, _| kept.contains(&key.as_str()));
    success_reply(fields)
}

fn put_contract(call: &ToolCall<'_>) -> Result<Value> {
    let mut contract = Contract::parse("yaml", call.text("yaml").as_bytes())
        .map_err(|faults| faults.into_error(ErrorCode::BadInput))?;
    // Only a person may confirm an inferred contract, so it stays inferred when a tool replaces it.
    if steering::contract_verbs::graph(&call.folder_context)?.get(&contract.name).is_some_and(Contract::is_inferred) {
        contract.status = ContractProvenance::Inferred;
    }
    success_reply(call.write_records(|writer| Ok((format!("Put {}", contract.name), change::put(writer, &contract)?)))?)
}

/// Adds a record as a draft, which is not in force until the user accepts it.
fn add_record(call: &ToolCall<'_>) -> Result<Value> {
    let kind =
        Some(call.text("kind")).filter(|it| !it.is_empty()).map_or(Some(RecordKind::default()), RecordKind::named);
    let kind = kind.ok_or_else(|| {
        Error::new(ErrorCode::BadInput, "`kind` must be one such as requirement, spec, rule, pattern or finding")
    })?;
    let mut record = Record::new(kind, &sys::text::require_text(call.text("text"), "text")?, ACTOR);
    record.own.state = RecordState::Draft;
    record.own.rationale = call.text("rationale").trim().to_owned();
    let (id, is_new) =
        call.write_records(|writer| writer.add(record).map(|added| (format!("Draft {}", added.0), added)))?;
    success_reply(json!({ "id": id, "is_new": is_new, "hints": ["the user accepts it with: lyx record triage"] }))
}

fn add_task(call: &ToolCall<'_>) -> Result<Value> {
    let mut text = board::EntryText::from_plain_text(&sys::text::require_text(call.text("text"), "text")?);
    let after = call.text_list("after");
    text.fields.extend((!after.is_empty()).then(|| ("after".to_owned(), after.join(", "))));
    let slug = Some(call.text("slug")).filter(|it| !it.is_empty()).map(str::parse).transpose()?;
    success_reply(
        json!({ "slug": steering::board_edit::add(&call.hub_for_changes()?, board::BoardEntryKind::Task, slug, text)? }),
    )
}
