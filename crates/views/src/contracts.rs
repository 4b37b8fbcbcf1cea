//! What is said of contracts on a terminal.

use contracts::change::ContractPutReport;
use contracts::{
    ContractName, ContractPacket, ContractStatus, ContractVerdictStatus, DependentContract, VerificationReport,
    VerificationState,
};
use serde_json::Value;
use sys::text::{count, list_first_few};

use crate::recorded::table;
use crate::sheet::Column::{Prose, Words};
use crate::{Sheet, Tone};

pub fn packet(packet: &ContractPacket) -> Sheet {
    let heading = vec![(Tone::Strong, format!("{}  ", packet.contract.name)), (Tone::Dim, packet.hash.clone())];
    let sheet = Sheet::default().line(heading).facts(Tone::Plain, "Signature", [&packet.contract.signature]);
    let tone = |label| if label == "Inferred" { Tone::Warning } else { Tone::Plain };
    packet.labeled_lines().into_iter().fold(sheet, |sheet, (label, text)| sheet.facts(tone(label), label, [text]))
}

pub fn put(put: &ContractPutReport) -> Sheet {
    let what = match (put.is_new, put.changed, put.diff.is_empty()) {
        (true, ..) => "is added",
        (_, true, _) => "has changed",
        (_, _, false) => "is updated, and its hash is the same",
        _ => "is as it was",
    };
    let plain = |value: &Value| {
        let sides = [value, &value["in"], &value["out"]].into_iter().filter_map(Value::as_str);
        Vec::from_iter(sides).join(" gives ")
    };
    let sheet = put.diff.iter().fold(
        Sheet::default().text(Tone::Plain, format!("{} {what}.", put.name)),
        |sheet, (key, change)| {
            let lines = |one: &str, list: &str, mark: &str| {
                let values =
                    change[list].as_array().into_iter().flatten().chain(change.get(one).filter(|it| !it.is_null()));
                Vec::from_iter(values.map(|it| format!("{mark} {}", plain(it))))
            };
            sheet.facts(Tone::Plain, key, [lines("old", "removed", "-"), lines("new", "added", "+")].concat())
        },
    );
    let names = Vec::from_iter(put.invalidated.iter().map(flagged)).join(", ");
    let hint =
        (!names.is_empty()).then(|| format!("lyx contract verify --radius {}", shell_words::quote(put.name.as_str())));
    sheet
        .facts(Tone::Warning, "Invalidates", Some(names).filter(|it| !it.is_empty()))
        .facts(Tone::Warning, "Inferred", (!put.inferred.is_empty()).then(|| list_first_few(&put.inferred)))
        .hints(hint.as_slice())
}

pub fn dependents(name: &ContractName, dependents: &[DependentContract]) -> Sheet {
    table(&[Words("Dependent")], dependents.iter().map(|it| vec![flagged(it)]), &format!("Nothing depends on {name}."))
}

pub fn standings(standings: &[ContractStatus]) -> Sheet {
    let row = |it: &ContractStatus| vec![marked(&it.name, &it.inferred), it.state.to_string(), it.detail.clone()];
    let hints = [
        (standings.is_empty(), "lyx contract import DIR, or: lyx contract put FILE"),
        (
            standings.iter().any(|it| it.detail.starts_with("the project: the plugin")),
            "if it loads none of your code by its name: lyx config contracts --set trusted=PACKAGE",
        ),
        (standings.iter().any(|it| it.state == VerificationState::Stale), "lyx contract verify"),
        (
            standings.iter().any(|it| !it.inferred.is_empty()),
            "once you have reviewed an inferred one: lyx contract confirm NAME",
        ),
    ];
    table(
        &[Words("Contract"), Words("State"), Prose("A pass covers")],
        standings.iter().map(row),
        "There is no contract.",
    )
    .hints(&Vec::from_iter(hints.iter().filter(|(is_due, _)| *is_due).map(|(_, hint)| hint.to_string())))
}

pub fn verified(verified: &VerificationReport) -> Sheet {
    let mut results = Vec::from_iter(&verified.results);
    results.sort_by_key(|it| !it.status.is_pass());
    let sheet = results.iter().fold(Sheet::default(), |sheet, it| {
        let why = it.summary.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        sheet.facts(
            if it.status.is_pass() { Tone::Good } else { Tone::Bad },
            it.status,
            [marked(&it.name, &it.inferred) + &why],
        )
    });
    let cached = results.iter().filter(|it| it.status == ContractVerdictStatus::CachedPass).count();
    let sheet = sheet.facts(Tone::Warning, "note", &verified.notes);
    match verified.failures().next() {
        None => {
            sheet.text(Tone::Plain, format!("{} passed, {cached} from the cache.", count(results.len(), "contract")))
        }
        Some(_) => sheet,
    }
}

fn marked(name: &ContractName, inferred: &[ContractName]) -> String {
    match inferred {
        [] => name.to_string(),
        _ if inferred.contains(name) => format!("{name} (inferred)"),
        [first, ..] => format!("{name} (rests on inferred {first})"),
    }
}

fn flagged(dependent: &DependentContract) -> String {
    format!("{}{}", dependent.name, if dependent.inferred { " (inferred)" } else { "" })
}
