use serde::{Deserialize, Serialize};

use crate::Faults;
use crate::markdown::Page;

/// What an agent says of its own work. Only lyx's checks decide whether the work counts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub status: ReportStatus,
    /// A subject for the commit, in place of the one that lyx would use.
    pub subject: Option<String>,
    pub prose: String,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReportStatus {
    Done,
    Stuck,
    TooBig,
    NeedContext,
}

impl Report {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Faults> {
        let page = Page::split(file, &crate::text_of(file, bytes)?)?;
        let yaml = page.required_yaml(file, "status: done")?;
        let fields = yaml.root().open_fields(&["status", "subject"]);
        let status = fields.require("status", "done").and_then(|value| value.word());
        let subject = fields.text("subject");
        yaml.faults().or(status.map(|status| Self { status, subject, prose: page.body.trim().to_owned() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(text: &str) -> Vec<String> {
        Report::parse("r.md", text.as_bytes()).unwrap_err().lines()
    }

    #[test]
    fn a_report_reads_the_same_however_it_was_saved() {
        let expected = Report { status: ReportStatus::TooBig, subject: None, prose: "Split it.".into() };
        for text in
            ["---\nstatus: too_big\n---\nSplit it.", "\u{feff}\r\n \r\n--- \r\nSTATUS: Too-Big\r\n---\r\nSplit it.\r\n"]
        {
            assert_eq!(Report::parse("r.md", text.as_bytes()).unwrap(), expected);
        }
    }

    #[test]
    fn a_complaint_names_the_line_and_what_would_be_right() {
        assert_eq!(
            faults("\n---\nstatus: finished\n---\n"),
            ["r.md:3: `finished` is not a known `status`; use one of: done, stuck, too_big, need_context"]
        );
        assert_eq!(faults("---\nstatus: done\n"), ["r.md:1: the front matter never ends; close it with a line `---`"]);
        assert!(faults("All done.")[0].contains("`status: done`"));
        assert!(faults("")[0].starts_with("r.md:1: "));
    }
}
