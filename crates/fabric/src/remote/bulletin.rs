//! `refs/bulletins/<hub>` on the weft's remote: one file that a hub keeps there for the others, with no history.

use git::Update;
use sys::{Machine, Result};

use super::{Remotes, tracking};

pub(super) const BULLETINS: &str = "refs/bulletins/";
const FILE: &str = "bulletin.json";

impl Remotes {
    /// Goes by what was last seen, and does nothing if that says the same.
    pub fn post(&self, content: &[u8]) -> Result<()> {
        let reference = format!("{BULLETINS}{}", self.own_name());
        let depot = self.hub.depot()?;
        let from = self.tracked(&reference)?;
        if depot.snapshot(from.as_ref(), reference.as_ref())?.read(FILE)?.as_deref() == Some(content) {
            return Ok(());
        }
        self.push(&[Update { reference, from, to: Some(depot.note("Post", FILE, content)?) }])
    }

    /// The other hubs', as they were last seen, each with that hub's name.
    pub fn bulletins(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let depot = self.hub.depot()?;
        let own = self.own_name();
        let others = depot.references(&tracking(BULLETINS))?.into_iter().filter(|(name, _)| *name != own);
        let read = |(name, tip): (String, _)| {
            let content = depot.snapshot(Some(&tip), name.as_ref())?.read(FILE)?;
            Ok((name, content.unwrap_or_default()))
        };
        others.map(read).collect()
    }

    fn own_name(&self) -> String {
        sys::text::digest([self.hub.marker.id.as_str(), &Machine::host_name(), &self.hub.root.to_string_lossy()])
    }
}
