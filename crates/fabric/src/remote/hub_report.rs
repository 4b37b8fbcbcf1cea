//! Hub reports: each hub may publish one file for the other hubs, with no history, at
//! `refs/bulletins/<hash of the hub>` on the weft's remote. A fleet's workers share their meters in this way.

use git::RefUpdate;
use sys::{Machine, Result};

use super::{Remotes, tracking};

/// The prefix of the refs on the weft's remote that hold the hubs' reports.
pub(super) const HUB_REPORTS: &str = "refs/bulletins/";
const FILE: &str = "bulletin.json";

impl Remotes {
    /// Publishes `content` as this hub's report. Does nothing if the remote was last seen with the same content.
    pub fn publish_hub_report(&self, content: &[u8]) -> Result<()> {
        let reference = format!("{HUB_REPORTS}{}", self.own_report_name());
        let weft_repo = self.hub.open_weft_repo()?;
        let from = self.tracked(&reference)?;
        if weft_repo.snapshot(from.as_ref(), reference.as_ref())?.read(FILE)?.as_deref() == Some(content) {
            return Ok(());
        }
        self.push(&[RefUpdate { reference, from, to: Some(weft_repo.commit_single_file("Post", FILE, content)?) }])
    }

    /// Returns the other hubs' reports as they were last fetched, each with the hash that identifies its hub.
    pub fn other_hubs_reports(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let weft_repo = self.hub.open_weft_repo()?;
        let own = self.own_report_name();
        let others = weft_repo.references(&tracking(HUB_REPORTS))?.into_iter().filter(|(name, _)| *name != own);
        let read = |(name, tip): (String, _)| {
            let content = weft_repo.snapshot(Some(&tip), name.as_ref())?.read(FILE)?;
            Ok((name, content.unwrap_or_default()))
        };
        others.map(read).collect()
    }

    /// Returns the name of this hub's report: a hash of the hub's id, host and path.
    fn own_report_name(&self) -> String {
        sys::text::digest([self.hub.marker.id.as_str(), &Machine::host_name(), &self.hub.root.to_string_lossy()])
    }
}
