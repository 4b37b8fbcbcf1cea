//! The meter, through which all tasks of a hub share the usage limits in force and the last day's spending.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sys::clock::{self, Timestamp};
use sys::stored::{self, Stored};
use sys::{Lock, Result, fs};

use crate::{LimitKind, ModelSpec, TokensByModel, UsageLimit};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// How long the other tasks wait for the one that tries a model again after an unrecognised refusal.
const TRIAL_TIME: Duration = Duration::from_secs(60);

/// A hub's folder that records the usage limits in force and the tokens used in the last day. In a fleet it also holds
/// what the other workers have reported.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Meter {
    pub folder: PathBuf,
}

/// The tokens that one attempt has used so far, and when it last used any.
#[derive(Serialize, Deserialize)]
struct AttemptSpending {
    at: Timestamp,
    tokens: TokensByModel,
}

impl Stored for AttemptSpending {
    const VERSION: u32 = 1;
}

/// The usage limits and the recent spending on one machine's meter, as sent to the other workers of a fleet.
#[derive(Serialize, Deserialize)]
pub struct MeterSnapshot {
    /// The account that the machine uses. A limit holds only for machines with the same account.
    account: String,
    limits: Vec<UsageLimit>,
    spendings: BTreeMap<String, AttemptSpending>,
}

impl Stored for MeterSnapshot {
    const VERSION: u32 = 1;
}

impl Meter {
    /// Returns the limits and the spending of this machine's own attempts.
    pub fn snapshot(&self, account: &str) -> Result<MeterSnapshot> {
        let own = |kind| {
            fs::entries(&self.folder.join(kind)).map(|files| files.into_iter().filter(|it| !fs::is_temporary(it)))
        };
        let limits = own("limits")?.filter_map(|file| stored::load::<UsageLimit>(&file).ok()?);
        let spendings = own("spending")?
            .filter_map(|file| Some((fs::name_of(&file), stored::load::<AttemptSpending>(&file).ok()??)));
        Ok(MeterSnapshot {
            account: account.to_owned(),
            limits: limits.filter(|it| it.until > clock::now()).collect(),
            spendings: spendings.filter(|(_, it)| is_recent(it.at)).collect(),
        })
    }

    /// Stores the snapshot of the machine `name` in place of its last one. Its limits are kept only if it has the same
    /// `account`.
    pub fn import_snapshot(&self, name: &str, mut reading: MeterSnapshot, account: &str) -> Result<()> {
        reading.limits.retain(|_| reading.account == account);
        let path = self.path("others", sys::text::abbreviate(&sys::text::digest([name])));
        let bytes = stored::encode(&reading)?;
        if fs::read(&path)?.as_ref() == Some(&bytes) { Ok(()) } else { fs::write(&path, bytes) }
    }

    fn snapshots_of_others(&self) -> impl Iterator<Item = MeterSnapshot> {
        self.files("others").filter_map(|file| stored::load(&file).ok()?)
    }

    /// Returns the limits that have yet to end. A file that cannot be read is skipped, since the provider will report
    /// its limit again.
    pub fn limits(&self) -> Vec<UsageLimit> {
        let limits = self.files("limits").filter_map(|file| stored::load::<UsageLimit>(&file).ok()?);
        limits
            .chain(self.snapshots_of_others().flat_map(|it| it.limits))
            .filter(|limit| limit.until > clock::now())
            .collect()
    }

    /// Returns the first of `specs` that may be asked now, or else fails with the limit that ends first. `specs` are a
    /// step's model and its fallbacks.
    pub fn first_free<'a>(&self, specs: &'a [ModelSpec]) -> Result<&'a ModelSpec, Option<UsageLimit>> {
        let limits = self.limits();
        let in_the_way =
            |rank| limits.iter().filter(|limit| limit.holds_up(specs, rank)).max_by_key(|limit| limit.until);
        let free = specs.iter().enumerate().find(|(rank, _)| in_the_way(*rank).is_none());
        let soonest = || (0..specs.len()).filter_map(in_the_way).min_by_key(|limit| limit.until).cloned();
        free.map(|(_, spec)| spec).ok_or_else(soonest)
    }

    /// Returns whether this process may now ask `spec`, which [`Meter::first_free`] has returned. After a refusal that
    /// lyx does not recognise, only the first to call may. The others wait until it has had an answer, or for a minute.
    pub fn take_turn_to_ask(&self, spec: &ModelSpec) -> Result<bool> {
        if self.unrecognised_refusal(spec).is_none() {
            return Ok(true);
        }
        let _lock = self.lock_limits()?;
        match self.unrecognised_refusal(spec) {
            None => Ok(true),
            Some(limit) if limit.until > clock::now() => Ok(false),
            Some(limit) => {
                let until = clock::now().checked_add(TRIAL_TIME).unwrap_or(limit.until);
                stored::save(&self.limit_path(spec), &UsageLimit { until, ..limit }).map(|()| true)
            }
        }
    }

    /// Returns the last refusal of `spec` that lyx did not recognise, unless the model has answered since.
    pub(crate) fn unrecognised_refusal(&self, spec: &ModelSpec) -> Option<UsageLimit> {
        let limit = stored::load::<UsageLimit>(&self.limit_path(spec)).ok()?;
        limit.filter(|limit| limit.kind == LimitKind::Unrecognised)
    }

    /// Lifts any limit that an unrecognised refusal has put on `spec`, since the model has answered.
    pub(crate) fn record_answer(&self, spec: &ModelSpec) -> Result<()> {
        if self.unrecognised_refusal(spec).is_none() {
            return Ok(());
        }
        let _lock = self.lock_limits()?;
        self.unrecognised_refusal(spec).map_or(Ok(()), |_| fs::remove_file(&self.limit_path(spec)))
    }

    /// Forgets this machine's limits, and returns all that were in force.
    pub fn lift_limits(&self) -> Result<Vec<UsageLimit>> {
        let limits = self.limits();
        self.files("limits").try_for_each(|file| fs::remove_file(&file)).map(|()| limits)
    }

    /// Returns the tokens of all attempts that have used any in the last 24 hours.
    pub fn last_day(&self) -> Result<TokensByModel> {
        Ok(self.spendings(is_recent)?.values().sum())
    }

    /// Returns the tokens of each attempt whose last use was at a time that `counts` accepts. The meter is sure to have
    /// only those of the last day.
    pub fn spendings(&self, counts: impl Fn(Timestamp) -> bool) -> Result<BTreeMap<String, TokensByModel>> {
        let others = self.snapshots_of_others().flat_map(|it| it.spendings).filter(|(_, it)| counts(it.at));
        let mut found = BTreeMap::from_iter(others.map(|(name, it)| (name, it.tokens)));
        for file in self.files("spending") {
            let spending = stored::load::<AttemptSpending>(&file)?.filter(|it| counts(it.at));
            found.extend(spending.map(|it| (fs::name_of(&file), it.tokens)));
        }
        Ok(found)
    }

    pub(crate) fn record_limit(&self, limit: &UsageLimit) -> Result<()> {
        let _lock = self.lock_limits()?;
        stored::save(&self.limit_path(&limit.spec), limit)
    }

    fn lock_limits(&self) -> Result<Lock> {
        Lock::take_quietly(&self.folder.join("limits.lock"))
    }

    fn limit_path(&self, spec: &ModelSpec) -> PathBuf {
        let name = sys::text::digest([spec.engine.to_string(), spec.model.clone().unwrap_or_default()]);
        self.path("limits", sys::text::abbreviate(&name))
    }

    /// Records the tokens that this keeper's attempt has used so far.
    pub(crate) fn record_spending(&self, tokens: &TokensByModel) -> Result<()> {
        let path = self.path("spending", sys::process::token());
        if !path.exists() {
            let is_old = |file: &PathBuf| fs::modified(file).is_some_and(|at| !is_recent(at));
            self.files("spending").filter(is_old).try_for_each(|file| fs::remove_file(&file))?;
        }
        stored::save(&path, &AttemptSpending { at: clock::now(), tokens: tokens.clone() })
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
