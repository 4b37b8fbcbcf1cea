//! A contract's packet: all that an agent needs to write the contract's code.

use std::fmt;

use serde::Serialize;
use sys::text::one_line;

use crate::{Contract, ContractGraph, ContractName};

/// All that an agent needs to write one contract's code: the contract, the signatures of the contracts that it calls,
/// and the names of those that call it.
#[derive(Debug, Serialize)]
pub struct ContractPacket {
    /// The contract without its `deps`, which stand below with their signatures.
    #[serde(flatten)]
    pub contract: Contract,
    pub hash: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deps: Vec<DependencySignature>,
    /// The contracts that depend directly on this one.
    pub callers: Vec<ContractName>,
    /// The inferred contracts, which nobody has reviewed, among this one and all that it depends on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<ContractName>,
}

/// The name and signature of a contract that another one depends on, as that one's packet shows it.
#[derive(Debug, Serialize)]
pub struct DependencySignature {
    pub name: ContractName,
    pub signature: String,
    /// The file of the dependency's implementation, from which it can be imported.
    #[serde(skip)]
    pub path: Option<String>,
}

/// What one line of a [`ContractPacket`] tells about its contract. It is displayed as that line's label.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum PacketLineKind {
    /// The address of the implementation.
    Code,
    /// An invariant.
    Holds,
    /// An input, with the output that it must give.
    Example,
    /// A contract that this one depends on.
    Uses,
    /// The contracts that depend directly on this one.
    #[strum(to_string = "Used by")]
    UsedBy,
    /// The address of a test.
    Test,
    /// The contracts that nobody has reviewed, among this one and all that it depends on.
    Inferred,
}

impl ContractGraph {
    pub fn packet(&self, contract: &Contract) -> ContractPacket {
        let callee = |name: &ContractName| DependencySignature {
            name: name.clone(),
            signature: self.get(name).map_or("(no longer in force)".to_owned(), |it| it.signature.clone()),
            path: self.get(name).and_then(|it| it.implementation.clone()).map(|at| at.path),
        };
        ContractPacket {
            contract: Contract { deps: Vec::new(), ..contract.clone() },
            hash: format!("{:.12}", contract.hash()),
            deps: contract.deps.iter().map(callee).collect(),
            callers: self.callers(&contract.name).map(|it| it.name.clone()).collect(),
            inferred: self.unreviewed_basis_of(contract),
        }
    }
}

impl ContractPacket {
    /// Returns the packet's content below the signature, as the kind and the text of each line.
    pub fn labeled_lines(&self) -> Vec<(PacketLineKind, String)> {
        let Contract { invariants, examples, tests, implementation, .. } = &self.contract;
        let listed = |kind, names: &[ContractName]| {
            (!names.is_empty()).then(|| (kind, Vec::from_iter(names.iter().map(ContractName::as_str)).join(", ")))
        };
        let call = |it: &DependencySignature| {
            let place = it.path.as_ref().map(|path| format!(" (in {path})")).unwrap_or_default();
            (PacketLineKind::Uses, format!("{}{place}: {}", it.name, it.signature))
        };
        (implementation.iter().map(|at| (PacketLineKind::Code, at.to_string())))
            .chain(invariants.iter().map(|it| (PacketLineKind::Holds, it.clone())))
            .chain(examples.iter().map(|it| (PacketLineKind::Example, format!("{} gives {}", it.input, it.output))))
            .chain(self.deps.iter().map(call))
            .chain(listed(PacketLineKind::UsedBy, &self.callers))
            .chain(tests.iter().map(|at| (PacketLineKind::Test, at.to_string())))
            .chain(
                listed(PacketLineKind::Inferred, &self.inferred).map(|(kind, names)| (kind, names + " (not reviewed)")),
            )
            .collect()
    }
}

/// Writes the packet as an item of a list in a prompt.
impl fmt::Display for ContractPacket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "- {}: {}", self.contract.name, one_line(&self.contract.signature))?;
        self.labeled_lines().iter().try_for_each(|(kind, text)| writeln!(formatter, "  {kind}: {}", one_line(text)))
    }
}
