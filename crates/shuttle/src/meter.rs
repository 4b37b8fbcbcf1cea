//! What all tasks of a hub share on this machine: the usage limits in force, and the last day's spending. In a fleet it
//! has the other workers' too.
//!
//! Each file has one writer at a time, so none needs a lock.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sys::clock::{self, Timestamp};
use sys::stored::{self, Stored};
use sys::{Result, fs};

use crate::{Spec, Tokens};

const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Meter {
    pub folder: PathBuf,
}

/// A provider has said to wait.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// Who was told so.
    #[serde(flatten)]
    pub spec: Spec,
    pub until: Timestamp,
    pub detail: String,
}

impl Stored for Limit {
    const VERSION: u32 = 1;
}

impl std::fmt::Display for Limit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let cause = sys::text::shorten(self.detail.lines().last().unwrap_or_default().trim(), 200);
        write!(formatter, "{} is parked until {:.0} ({cause})", self.spec.engine, self.until)
    }
}

/// What one attempt has used so far.
#[derive(Serialize, Deserialize)]
struct Spending {
    at: Timestamp,
    tokens: Tokens,
}

impl Stored for Spending {
    const VERSION: u32 = 1;
}

/// What one machine's meter says, for the meters of a fleet's others.
#[derive(Serialize, Deserialize)]
pub struct Reading {
    /// A limit holds only for those of the same account.
    account: String,
    limits: Vec<Limit>,
    spendings: BTreeMap<String, Spending>,
}

impl Stored for Reading {
    const VERSION: u32 = 1;
}

impl Meter {
    /// Of this machine's own attempts.
    pub fn reading(&self, account: &str) -> Result<Reading> {
        let own = |kind| {
            fs::entries(&self.folder.join(kind)).map(|files| files.into_iter().filter(|it| !fs::is_temporary(it)))
        };
        let limits = own("limits")?.filter_map(|file| stored::load::<Limit>(&file).ok()?);
        let spendings =
            own("spending")?.filter_map(|file| Some((fs::name_of(&file), stored::load::<Spending>(&file).ok()??)));
        Ok(Reading {
            account: account.to_owned(),
            limits: limits.filter(|it| it.until > clock::now()).collect(),
            spendings: spendings.filter(|(_, it)| is_recent(it.at)).collect(),
        })
    }

    /// Counts the reading of the machine `name` from now on, in the place of its last.
    pub fn take_in(&self, name: &str, mut reading: Reading, account: &str) -> Result<()> {
        reading.limits.retain(|_| reading.account == account);
        let path = self.path("others", sys::text::abbreviate(&sys::text::digest([name])));
        let bytes = stored::encode(&reading)?;
        if fs::read(&path)?.as_ref() == Some(&bytes) { Ok(()) } else { fs::write(&path, bytes) }
    }

    fn others(&self) -> impl Iterator<Item = Reading> {
        self.files("others").filter_map(|file| stored::load(&file).ok()?)
    }

    /// The limits that have yet to end. A file that cannot be read is none: the provider will say it again.
    pub fn limits(&self) -> Vec<Limit> {
        let limits = self.files("limits").filter_map(|file| stored::load::<Limit>(&file).ok()?);
        limits.chain(self.others().flat_map(|it| it.limits)).filter(|limit| limit.until > clock::now()).collect()
    }

    /// The first of `specs` that may be asked now, or else the limit that ends first. A limit holds for its whole
    /// provider, but a fallback is tried until it meets one of its own.
    pub fn first_free<'a>(&self, specs: &'a [Spec]) -> Result<&'a Spec, Option<Limit>> {
        let limits = self.limits();
        let in_the_way = |(rank, spec): (usize, &Spec)| {
            let holds =
                |limit: &&Limit| limit.spec.engine == spec.engine && (rank == 0 || limit.spec.model == spec.model);
            limits.iter().filter(holds).max_by_key(|limit| limit.until)
        };
        let free = specs.iter().enumerate().find(|candidate| in_the_way(*candidate).is_none());
        let soonest = || specs.iter().enumerate().filter_map(in_the_way).min_by_key(|limit| limit.until).cloned();
        free.map(|(_, spec)| spec).ok_or_else(soonest)
    }

    /// Forgets every limit, and gives those that were in force.
    pub fn lift_limits(&self) -> Result<Vec<Limit>> {
        let limits = self.limits();
        self.files("limits").try_for_each(|file| fs::remove_file(&file)).map(|()| limits)
    }

    pub fn last_day(&self) -> Result<Tokens> {
        Ok(self.spendings(is_recent)?.values().sum())
    }

    /// What each attempt has used, of those whose last use is at a time that `counts`. It knows of one day.
    pub fn spendings(&self, counts: impl Fn(Timestamp) -> bool) -> Result<BTreeMap<String, Tokens>> {
        let others = self.others().flat_map(|it| it.spendings).filter(|(_, it)| counts(it.at));
        let mut found = BTreeMap::from_iter(others.map(|(name, it)| (name, it.tokens)));
        for file in self.files("spending") {
            let spending = stored::load::<Spending>(&file)?.filter(|it| counts(it.at));
            found.extend(spending.map(|it| (fs::name_of(&file), it.tokens)));
        }
        Ok(found)
    }

    pub(crate) fn park(&self, limit: &Limit) -> Result<()> {
        let name = sys::text::digest([limit.spec.engine.to_string(), limit.spec.model.clone().unwrap_or_default()]);
        stored::save(&self.path("limits", sys::text::abbreviate(&name)), limit)
    }

    /// Sets what the attempt of this process has used.
    pub(crate) fn spend(&self, tokens: &Tokens) -> Result<()> {
        let path = self.path("spending", sys::process::token());
        if !path.exists() {
            let is_old = |file: &PathBuf| fs::modified(file).is_some_and(|at| !is_recent(at));
            self.files("spending").filter(is_old).try_for_each(|file| fs::remove_file(&file))?;
        }
        stored::save(&path, &Spending { at: clock::now(), tokens: tokens.clone() })
    }

    fn path(&self, kind: &str, name: &str) -> PathBuf {
        self.folder.join(kind).join(Path::new(name).with_extension("json"))
    }

    fn files(&self, kind: &str) -> impl Iterator<Item = PathBuf> {
        fs::files_below(&self.folder.join(kind)).filter(|file| !fs::is_temporary(file))
    }
}

fn is_recent(at: Timestamp) -> bool {
    clock::seconds_between(at, clock::now()) < DAY.as_secs_f64()
}
