//! Finding two database migrations with the same number, which git merges without a conflict and a database cannot put
//! in order.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gateway::Gateway;
use git::CommitId;
use lazy_regex::{regex_captures, regex_is_match};
use sys::{Result, fs};

/// Returns a finding for each migration that the task has added, and whose number the parent, at `tip`, has come to use
/// in the same folder.
pub(crate) fn clashes(tip: &CommitId, gateway: &Gateway) -> Result<Vec<String>> {
    let git = gateway.git();
    let started_from = &gateway.worktree().origin.base;
    if !gateway.settings().is_audited || tip == started_from {
        return Ok(Vec::new());
    }
    let of_the_parent = git.paths_added(started_from, tip)?;
    let of_the_parent =
        BTreeMap::from_iter(of_the_parent.iter().filter_map(|file| Some((folder_and_number(file)?, file))));
    let mut clashes = Vec::new();
    for ours in git.paths_added(gateway.work().base(), &git.head()?)? {
        let theirs =
            folder_and_number(&ours).and_then(|key| of_the_parent.get(&key)).filter(|theirs| ***theirs != ours);
        // In the middle of a merge, the task's migration may have been renamed already.
        if let Some(theirs) = theirs.filter(|_| fs::occupied(&git.folder().join(&ours)))
            && git.paths_existing_in(tip, &[&ours])?.is_empty()
        {
            clashes.push(format!(
                "{} is in conflict (it has the number of {}, which {} has added). Give the task's migration the next \
                 free number, and make it follow the parent's",
                ours.display(),
                theirs.display(),
                gateway.settings().parent
            ));
        }
    }
    Ok(clashes)
}

/// Returns the folder and the number of the migration that `file` is, or is a part of; or `None` if it is no migration.
fn folder_and_number(file: &Path) -> Option<(&Path, PathBuf)> {
    file.ancestors().take(2).find_map(|migration| {
        let folder = migration.parent()?;
        let name = fs::name_of(migration);
        let (_, number) = regex_captures!(r"^[VvUm]?0*([0-9]+(?:[._-][0-9]+)*)(?:[._-]|$)", &name)?;
        let holds_migrations =
            regex_is_match!(r"(?i)migrat|alembic|changelog/|evolutions", &format!("{}/", folder.display()));
        (holds_migrations || file.extension() == Some("sql".as_ref())).then(|| (folder, number.into()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn migrations_clash_by_their_folder_and_their_whole_number() {
        let clash = |one: &str, other: &str| {
            folder_and_number(one.as_ref()).is_some_and(|key| Some(key) == folder_and_number(other.as_ref()))
        };
        assert!(clash("shop/migrations/0002_tax.py", "shop/migrations/0002_name.py"));
        assert!(clash("db/V2__tax.sql", "db/V002__name.sql"));
        assert!(clash("prisma/migrations/0002_tax/migration.sql", "prisma/migrations/0002_name/migration.sql"));
        assert!(!clash("a/migrations/0002_tax.py", "b/migrations/0002_name.py"));
        assert!(!clash("db/migrate/2027_01_02_1200_tax.rb", "db/migrate/2027_01_02_1300_name.rb"));
        assert!(!clash("db/V2.1__tax.sql", "db/V2.2__name.sql"));
        assert!(!clash("docs/02-tax.md", "docs/02-name.md"));
    }
}
