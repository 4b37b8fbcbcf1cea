mod exchange;
mod verify;

use std::path::PathBuf;

use contracts::{Contract, ContractName, change};
use records::RecordStoreWriter;
use serde_json::json;
use sys::text::list_first_few;
use sys::{ErrorCode, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

use super::record::{reply, write};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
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
    Verify(verify::Verify),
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
    Revoke(verify::Revoke),
    /// Read hashloom's folder of YAML files
    Import(exchange::Import),
    /// Write hashloom's folder of YAML files
    Export(exchange::Export),
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::Status => verify::status(context),
            Self::Get { name } => {
                let book = steering::contract_verbs::book(&context.place()?)?;
                let packet = book.packet(book.require(&name)?);
                reply(&packet, &views::contracts::packet(&packet))
            }
            Self::Put { file } => {
                let contract = Contract::parse(&file.to_string_lossy(), context.text_of(&file)?.as_bytes());
                let contract = contract.map_err(|faults| faults.into_error(ErrorCode::BadInput))?;
                let put =
                    write(context, |writer| Ok((format!("Put {}", contract.name), change::put(writer, &contract)?)))?;
                reply(&put, &views::contracts::put(&put))
            }
            Self::Dependents { name, transitive } => {
                let book = steering::contract_verbs::book(&context.place()?)?;
                let name = &book.require(&name)?.name;
                let dependents = book.dependents(name, transitive);
                reply(
                    json!({ "name": name, "dependents": dependents }),
                    &views::contracts::dependents(name, &dependents),
                )
            }
            Self::Verify(verify) => verify.run(context),
            Self::Confirm { names } => {
                change_all(context, "Confirm", "confirmed", |writer| change::confirm(writer, &names))
            }
            Self::Remove { names } => change_all(context, "Remove", "removed", |writer| change::remove(writer, &names)),
            Self::Share => verify::share(context),
            Self::Revoke(revoke) => revoke.run(context),
            Self::Import(import) => import.run(context),
            Self::Export(export) => export.run(context),
        }
    }
}

fn change_all(
    context: &Context,
    verb: &str,
    field: &str,
    change: impl FnOnce(&mut RecordStoreWriter) -> Result<Vec<ContractName>>,
) -> Result<Reply> {
    let names = steering::contract_verbs::hub_with_contracts(&context.place()?).and_then(|_| {
        write(context, |writer| change(writer).map(|it| (format!("{verb} {}", list_first_few(&it)), it)))
    })?;
    Reply::new(json!({ field: names }), Screen::default().line(format_args!("Now {field}: {}", list_first_few(&names))))
}
