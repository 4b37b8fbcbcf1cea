use lazy_regex::{regex, regex_is_match};
use serde::{Deserialize, Serialize};

use crate::Faults;
use crate::discussion::section;
use crate::markdown::{Page, headings, points};

const ASSUMED: &str = "Assumed";
const LEFT_UNDONE: &str = "Left undone";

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

    /// What its author says they have assumed.
    pub fn assumed(&self) -> Vec<String> {
        self.items_under(ASSUMED).unwrap_or_else(|| self.sentences().filter(|it| tells_an_assumption(it)).collect())
    }

    /// What its author says they have left undone.
    pub fn left_undone(&self) -> Vec<String> {
        let tells_a_gap = |sentence: &String| {
            regex_is_match!(
                r"(?i)\b(not|cannot|yet|todo|left|skipped|unsupported|untested|undone|unfinished|missing|remains?|still)\b|n['’]t\b",
                sentence
            ) && !tells_an_assumption(sentence)
                && !reassures(sentence)
        };
        self.items_under(LEFT_UNDONE).unwrap_or_else(|| self.sentences().filter(tells_a_gap).collect())
    }

    /// Whether it says that the file at `path`, which a card names, is not needed, or that the work went another way.
    pub fn explains_leaving_out(&self, path: &str) -> bool {
        let changes_course = regex!(r"(?i)\b(instead|not needed|no need|unnecessary|rather than)\b");
        let denies = regex!(
            r"(?i)\b(not?|never|nothing|already|left|skip\w*|drop\w*|omit\w*|unchanged|untouched|moved|renamed)\b|n['’]t\b"
        );
        let is_listed = self.items_under(LEFT_UNDONE).into_iter().flatten().any(|item| names(&item, path));
        is_listed
            || self.sentences().any(|it| changes_course.is_match(&it) || (names(&it, path) && denies.is_match(&it)))
    }

    /// Whether it says that the file at `path` is meant to stay out of git.
    pub fn explains_not_committing(&self, path: &str) -> bool {
        self.sentences().any(|it| {
            names(&it, path) && regex_is_match!(r"(?i)ignore|untracked|uncommitted|(not|n['’]t)( be)? commit", &it)
        })
    }

    /// `None` for a report that has neither section, whose sentences must speak for themselves.
    fn items_under(&self, heading: &str) -> Option<Vec<String>> {
        let is_either = |text: &str| [ASSUMED, LEFT_UNDONE].iter().any(|name| text.eq_ignore_ascii_case(name));
        let has_sections = headings(&self.prose).any(|found| is_either(found.text.trim_end_matches(':')));
        let text = section(self.prose.as_bytes(), heading).unwrap_or_default();
        has_sections.then(|| points(&text).into_iter().map(|point| point.whole).collect())
    }

    fn sentences(&self) -> impl Iterator<Item = String> {
        points(&self.prose).into_iter().flat_map(|point| {
            let line = sys::text::one_line(&point.whole);
            Vec::from_iter(regex!(r"\S.*?([.!?](\s|$)|$)").find_iter(&line).map(|it| it.as_str().trim().to_owned()))
        })
    }
}

fn names(sentence: &str, path: &str) -> bool {
    sentence.contains(path.rsplit('/').next().unwrap_or(path))
}

/// Whether it says that there is no gap, in words that would otherwise tell of one.
fn reassures(sentence: &str) -> bool {
    regex_is_match!(
        r"(?i)^(nothing|none|no)\b.*\b(missing|left|remains?|skipped|undone)\b|\bstill (pass|work|green)",
        sentence
    ) && !regex_is_match!(r"(?i)\b(but|except|however)\b", sentence)
}

fn tells_an_assumption(sentence: &str) -> bool {
    regex_is_match!(r"(?i)\b(assum|presum|guess)", sentence)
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
    fn what_was_assumed_or_left_undone_is_found_under_its_heading_or_by_its_words() {
        let caveats = |prose: &str| {
            let report = Report { status: ReportStatus::Done, subject: None, prose: prose.to_owned() };
            format!("{} / {}", report.assumed().join(" + "), report.left_undone().join(" + "))
        };
        assert_eq!(
            caveats("It did not build.\n\n## assumed:\n- Cents.\n- UTC.\n\n## Left undone\nNone.\n"),
            "Cents. + UTC. / "
        );
        assert_eq!(
            caveats("Added a.py. I assumed UTC. Negative numbers\ndo not work yet"),
            "I assumed UTC. / Negative numbers do not work yet"
        );
        assert_eq!(caveats("All tests pass. Nothing is missing. The old ones still pass."), " / ");
        assert_eq!(caveats("Nothing is left but the docs."), " / Nothing is left but the docs.");
    }

    #[test]
    fn saying_that_a_file_was_written_does_not_explain_why_it_is_missing() {
        let report = |prose: &str| Report { status: ReportStatus::Done, subject: None, prose: prose.to_owned() };
        for prose in ["`a.py` needs no change.", "It went into b.py instead.", "## Left undone\n- src/a.py: too slow"] {
            assert!(report(prose).explains_leaving_out("src/a.py"), "{prose}");
        }
        assert!(!report("Wrote src/a.py. The tests did not build at first.").explains_leaving_out("src/a.py"));
        assert!(report("dist/a.js is generated, and git ignores it.").explains_not_committing("dist/a.js"));
        assert!(!report("I wrote lib/a.js instead of a module.").explains_not_committing("lib/a.js"));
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
