//! The text that the `lyx contract` commands print.

use contracts::change::ContractPutReport;
use contracts::{
    ContractName, ContractPacket, ContractStatus, ContractVerdictStatus, DependentContract, PacketLineKind,
    VerificationReport, VerificationState,
};
use serde_json::Value;
use sys::text::{count, list_first_few};

use crate::recorded::table;
use crate::structured_text::TableColumn::{LongText, ShortText};
use crate::{StructuredText, Tone};

/// Shows a contract's packet: its name, hash and signature, and then the rest of its content.
pub fn packet(packet: &ContractPacket) -> StructuredText {
    let heading = vec![(Tone::Strong, format!("{}  ", packet.contract.name)), (Tone::Dim, packet.hash.clone())];
    let output = StructuredText::default().line(heading).facts(Tone::Plain, "Signature", [&packet.contract.signature]);
    let tone = |kind| if kind == PacketLineKind::Inferred { Tone::Warning } else { Tone::Plain };
    packet.labeled_lines().into_iter().fold(output, |output, (kind, text)| output.facts(tone(kind), kind, [text]))
}

/// Shows what storing a contract has changed, and which dependent contracts that invalidates.
pub fn put_report(report: &ContractPutReport) -> StructuredText {
    let what = match (report.is_new, report.changed, report.diff.is_empty()) {
        (true, ..) => "is added",
        (_, true, _) => "has changed",
        (_, _, false) => "is updated, and its hash is the same",
        _ => "is as it was",
    };
    let plain = |value: &Value| {
        let sides = [value, &value["in"], &value["out"]].into_iter().filter_map(Value::as_str);
        Vec::from_iter(sides).join(" gives ")
    };
    let output = report.diff.iter().fold(
        StructuredText::default().text(Tone::Plain, format!("{} {what}.", report.name)),
        |output, (key, change)| {
            let lines = |one: &str, list: &str, mark: &str| {
                let values =
                    change[list].as_array().into_iter().flatten().chain(change.get(one).filter(|it| !it.is_null()));
                Vec::from_iter(values.map(|it| format!("{mark} {}", plain(it))))
            };
            output.facts(Tone::Plain, key, [lines("old", "removed", "-"), lines("new", "added", "+")].concat())
        },
    );
    let names = Vec::from_iter(report.invalidated.iter().map(dependent_name)).join(", ");
    let hint = (!names.is_empty())
        .then(|| format!("lyx contract verify --radius {}", shell_words::quote(report.name.as_str())));
    output
        .facts(Tone::Warning, "Invalidates", Some(names).filter(|it| !it.is_empty()))
        .facts(Tone::Warning, "Inferred", (!report.inferred.is_empty()).then(|| list_first_few(&report.inferred)))
        .hints(hint.as_slice())
}

/// Lists the contracts that depend on the contract `name`.
pub fn dependents(name: &ContractName, dependents: &[DependentContract]) -> StructuredText {
    table(
        &[ShortText("Dependent")],
        dependents.iter().map(|it| vec![dependent_name(it)]),
        &format!("Nothing depends on {name}."),
    )
}

/// Shows a table of each contract's verification state, with hints on what to do next.
pub fn statuses(statuses: &[ContractStatus]) -> StructuredText {
    let row = |it: &ContractStatus| {
        vec![name_with_inferred_basis(&it.name, &it.inferred), it.state.to_string(), it.detail.clone()]
    };
    let hints = [
        (statuses.is_empty(), "lyx contract import DIR, or: lyx contract put FILE"),
        (
            statuses.iter().any(|it| it.is_widened_by_plugin),
            "if it loads none of your code by its name: lyx config contracts --set trusted=PACKAGE",
        ),
        (statuses.iter().any(|it| it.state == VerificationState::Stale), "lyx contract verify"),
        (
            statuses.iter().any(|it| !it.inferred.is_empty()),
            "once you have reviewed an inferred one: lyx contract confirm NAME",
        ),
    ];
    table(
        &[ShortText("Contract"), ShortText("State"), LongText("A pass covers")],
        statuses.iter().map(row),
        "There is no contract.",
    )
    .hints(&Vec::from_iter(hints.iter().filter(|(is_due, _)| *is_due).map(|(_, hint)| hint.to_string())))
}

/// Shows the verdict for each contract that was verified, with the failures last.
pub fn verification_report(report: &VerificationReport) -> StructuredText {
    let mut results = Vec::from_iter(&report.results);
    results.sort_by_key(|it| !it.status.is_pass());
    let output = results.iter().fold(StructuredText::default(), |output, it| {
        let why = it.summary.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        output.facts(
            if it.status.is_pass() { Tone::Good } else { Tone::Bad },
            it.status,
            [name_with_inferred_basis(&it.name, &it.inferred) + &why],
        )
    });
    let cached = results.iter().filter(|it| it.status == ContractVerdictStatus::CachedPass).count();
    let output = output.facts(Tone::Warning, "note", &report.notes);
    match report.failures().next() {
        None => {
            output.text(Tone::Plain, format!("{} passed, {cached} from the cache.", count(results.len(), "contract")))
        }
        Some(_) => output,
    }
}

/// Returns a contract's name, with a remark if the contract, or one that it depends on, is among the `inferred` ones.
fn name_with_inferred_basis(name: &ContractName, inferred: &[ContractName]) -> String {
    match inferred {
        [] => name.to_string(),
        _ if inferred.contains(name) => format!("{name} (inferred)"),
        [first, ..] => format!("{name} (rests on inferred {first})"),
    }
}

/// Returns a dependent contract's name, with a remark if it is inferred.
fn dependent_name(dependent: &DependentContract) -> String {
    format!("{}{}", dependent.name, if dependent.inferred { " (inferred)" } else { "" })
}
