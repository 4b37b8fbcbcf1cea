//! All that is needed to write a contract's code: itself, the signatures that it calls, and what calls it.

use std::fmt;

use serde::Serialize;
use sys::text::one_line;

use crate::{Book, Contract, Name};

#[derive(Debug, Serialize)]
pub struct Packet {
    /// Without its `deps`, which stand below with their signatures.
    #[serde(flatten)]
    pub contract: Contract,
    pub hash: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deps: Vec<Callee>,
    pub callers: Vec<Name>,
    /// Those that it is or rests on, and that nobody has reviewed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<Name>,
}

#[derive(Debug, Serialize)]
pub struct Callee {
    pub name: Name,
    pub signature: String,
    /// Where to import it from.
    #[serde(skip)]
    pub path: Option<String>,
}

impl Book {
    pub fn packet(&self, contract: &Contract) -> Packet {
        let callee = |name: &Name| Callee {
            name: name.clone(),
            signature: self.get(name).map_or("(no longer in force)".to_owned(), |it| it.signature.clone()),
            path: self.get(name).and_then(|it| it.implementation.clone()).map(|at| at.path),
        };
        Packet {
            contract: Contract { deps: Vec::new(), ..contract.clone() },
            hash: format!("{:.12}", contract.hash()),
            deps: contract.deps.iter().map(callee).collect(),
            callers: self.callers(&contract.name).map(|it| it.name.clone()).collect(),
            inferred: self.inferred_under(contract),
        }
    }
}

impl Packet {
    /// Each with its label.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let Contract { invariants, examples, tests, implementation, .. } = &self.contract;
        let listed = |label, names: &[Name]| {
            (!names.is_empty()).then(|| (label, Vec::from_iter(names.iter().map(Name::as_str)).join(", ")))
        };
        let call = |it: &Callee| {
            let place = it.path.as_ref().map(|path| format!(" (in {path})")).unwrap_or_default();
            ("Uses", format!("{}{place}: {}", it.name, it.signature))
        };
        (implementation.iter().map(|at| ("Code", at.to_string())))
            .chain(invariants.iter().map(|it| ("Holds", it.clone())))
            .chain(examples.iter().map(|it| ("Example", format!("{} gives {}", it.input, it.output))))
            .chain(self.deps.iter().map(call))
            .chain(listed("Used by", &self.callers))
            .chain(tests.iter().map(|at| ("Test", at.to_string())))
            .chain(listed("Inferred", &self.inferred).map(|(label, names)| (label, names + " (not reviewed)")))
            .collect()
    }
}

/// As an item of a list in a prompt.
impl fmt::Display for Packet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "- {}: {}", self.contract.name, one_line(&self.contract.signature))?;
        self.facts().iter().try_for_each(|(label, text)| writeln!(formatter, "  {label}: {}", one_line(text)))
    }
}
