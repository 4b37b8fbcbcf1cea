//! `lyx contract`: reading and changing contracts. `verify` has the verbs about their tests, and `exchange` has
//! `import` and `export`.

mod exchange;
mod verify;

use std::path::PathBuf;

use contracts::{Contract, ContractName, change};
use records::RecordStoreWriter;
use serde_json::json;
use sys::text::list_first_few;
use sys::{ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

use super::record::{structured_text_reply, write_records};

/// A subcommand of `lyx contract`, which shows, changes or verifies the contracts that say what units of code promise.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum ContractVerb {
    /// Show which contracts have passed as they are now. It runs no test
    #[command(visible_alias = "list")]
    Status,
    /// Show a contract's packet: itself, the signatures that it calls, and what calls it
    #[command(visible_alias = "show")]
    Get {
        /// As `contract status` names it
        name: String,
    },
    /// Add or change a contract, and say what that invalidates
    Put {
        /// Its YAML; `-` reads stdin
        file: PathBuf,
    },
    /// List the contracts that depend on one
    Dependents {
        /// As `contract status` names it
        name: String,
        /// Also those that depend on them
        #[arg(long)]
        transitive: bool,
    },
    /// Run the tests that have not passed as they are now. Exits 1 unless all pass
    Verify(verify::ContractVerifyArguments),
    /// Say that you have reviewed inferred contracts
    Confirm {
        /// As `contract status` names them
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Put contracts out of force; their records stay
    Remove {
        /// As `contract status` names them
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Put this checkout's passes on the board, for other machines
    Share,
    /// Void earlier passes, here and on each machine that gets the board
    Revoke(verify::ContractRevokeArguments),
    /// Read hashloom's folder of YAML files
    Import(exchange::ContractImportArguments),
    /// Write hashloom's folder of YAML files
    Export(exchange::ContractExportArguments),
}

impl ContractVerb {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        match self {
            Self::Status => verify::status(context),
            Self::Get { name } => {
                let graph = steering::contract_verbs::graph(&context.folder_context()?)?;
                let packet = graph.packet(graph.require(&name)?);
                structured_text_reply(&packet, &views::contracts::packet(&packet))
            }
            Self::Put { file } => {
                let contract = Contract::parse(&file.to_string_lossy(), context.read_text(&file)?.as_bytes());
                let contract = contract.map_err(|faults| faults.into_error(ErrorCode::BadInput))?;
                let put = write_records(context, |writer| {
                    Ok((format!("Put {}", contract.name), change::put(writer, &contract)?))
                })?;
                structured_text_reply(&put, &views::contracts::put_report(&put))
            }
            Self::Dependents { name, transitive } => {
                let graph = steering::contract_verbs::graph(&context.folder_context()?)?;
                let name = &graph.require(&name)?.name;
                let dependents = graph.dependents(name, transitive);
                structured_text_reply(
                    json!({ "name": name, "dependents": dependents }),
                    &views::contracts::dependents(name, &dependents),
                )
            }
            Self::Verify(verify) => verify.run(context),
            Self::Confirm { names } => {
                change_contracts(context, "Confirm", "confirmed", |writer| change::confirm(writer, &names))
            }
            Self::Remove { names } => {
                change_contracts(context, "Remove", "removed", |writer| change::remove(writer, &names))
            }
            Self::Share => verify::share(context),
            Self::Revoke(revoke) => revoke.run(context),
            Self::Import(import) => import.run(context),
            Self::Export(export) => export.run(context),
        }
    }
}

/// Commits `change`, and replies with the names of the contracts that it returns. `verb` begins the commit's subject,
/// and `field` is the reply's key for the names, such as `removed`.
fn change_contracts(
    context: &CommandContext,
    verb: &str,
    field: &str,
    change: impl FnOnce(&mut RecordStoreWriter) -> Result<Vec<ContractName>>,
) -> Result<CommandReply> {
    let names = steering::contract_verbs::hub_with_contracts(&context.folder_context()?).and_then(|_| {
        write_records(context, |writer| change(writer).map(|it| (format!("{verb} {}", list_first_few(&it)), it)))
    })?;
    CommandReply::new(
        json!({ field: names }),
        ScreenText::default().line(format_args!("Now {field}: {}", list_first_few(&names))),
    )
}
