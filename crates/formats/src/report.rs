//! The file in which an agent reports on its own work. `specs/report.md` describes it.

use lazy_regex::{regex, regex_is_match};
use serde::{Deserialize, Serialize};

use crate::FileFaults;
use crate::discussion::section;
use crate::markdown::{MarkdownPage, headings, prose_items};

/// The heading of the section that lists a report's assumptions.
const ASSUMED: &str = "Assumed";
/// The heading of the section that lists what the agent has left undone.
const LEFT_UNDONE: &str = "Left undone";

/// The report that an agent writes at the end of its work: whether it has finished, and what it did. Only lyx's checks
/// decide whether the work counts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentReport {
    pub status: ReportStatus,
    /// A subject for the commit, in place of the one that lyx would use.
    pub subject: Option<String>,
    /// The text after the front matter.
    pub prose: String,
}

/// How an agent's work has ended, by its own report: it is done, or why it is not.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReportStatus {
    /// The work is finished.
    Done,
    /// The agent cannot finish the work.
    Stuck,
    /// The card is too much for one attempt, and the planner should split it.
    TooBig,
    /// The card is wrong or unclear, and the planner must decide something.
    NeedContext,
}

impl AgentReport {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, FileFaults> {
        let page = MarkdownPage::split(file, &crate::text_of(file, bytes)?)?;
        let yaml = page.required_yaml(file, "status: done")?;
        let fields = yaml.root().open_fields(&["status", "subject"]);
        let status = fields.require("status", "done").and_then(|value| value.word());
        let subject = fields.text("subject");
        yaml.faults().into_result(status.map(|status| Self { status, subject, prose: page.body.trim().to_owned() }))
    }

    /// Returns what the agent says that it has assumed: the items under `Assumed`. If the report has neither that
    /// heading nor `Left undone`, returns the sentences that sound like assumptions.
    pub fn assumed(&self) -> Vec<String> {
        self.items_under(ASSUMED).unwrap_or_else(|| self.sentences().filter(|it| tells_an_assumption(it)).collect())
    }

    /// Returns what the agent says that it has left undone: the items under `Left undone`. If the report has neither
    /// that heading nor `Assumed`, returns the sentences that sound like unfinished work.
    pub fn left_undone(&self) -> Vec<String> {
        let tells_of_undone_work = |sentence: &String| {
            regex_is_match!(
                r"(?i)\b(not|cannot|yet|todo|left|skipped|unsupported|untested|undone|unfinished|missing|remains?|still)\b|n['’]t\b",
                sentence
            ) && !tells_an_assumption(sentence)
                && !says_nothing_is_undone(sentence)
        };
        self.items_under(LEFT_UNDONE).unwrap_or_else(|| self.sentences().filter(tells_of_undone_work).collect())
    }

    /// Returns whether the report says that the file at `path`, which a card names, needs no change, or that the work
    /// went another way.
    pub fn explains_leaving_out(&self, path: &str) -> bool {
        let changes_course = regex!(r"(?i)\b(instead|not needed|no need|unnecessary|rather than)\b");
        let denies = regex!(
            r"(?i)\b(not?|never|nothing|already|left|skip\w*|drop\w*|omit\w*|unchanged|untouched|moved|renamed)\b|n['’]t\b"
        );
        let is_listed = self.items_under(LEFT_UNDONE).into_iter().flatten().any(|item| names_the_file(&item, path));
        is_listed
            || self
                .sentences()
                .any(|it| changes_course.is_match(&it) || (names_the_file(&it, path) && denies.is_match(&it)))
    }

    /// Returns whether the report says that the file at `path` is meant to stay out of git.
    pub fn explains_not_committing(&self, path: &str) -> bool {
        self.sentences().any(|it| {
            names_the_file(&it, path)
                && regex_is_match!(r"(?i)ignore|untracked|uncommitted|(not|n['’]t)( be)? commit", &it)
        })
    }

    /// Returns the items under `heading`. `None` if the report has neither of the two sections, so that its sentences
    /// must be searched instead.
    fn items_under(&self, heading: &str) -> Option<Vec<String>> {
        let is_either = |text: &str| [ASSUMED, LEFT_UNDONE].iter().any(|name| text.eq_ignore_ascii_case(name));
        let has_sections = headings(&self.prose).any(|found| is_either(found.text.trim_end_matches(':')));
        let text = section(self.prose.as_bytes(), heading).unwrap_or_default();
        has_sections.then(|| prose_items(&text).into_iter().map(|item| item.full_text).collect())
    }

    fn sentences(&self) -> impl Iterator<Item = String> {
        prose_items(&self.prose).into_iter().flat_map(|item| {
            let line = sys::text::one_line(&item.full_text);
            Vec::from_iter(regex!(r"\S.*?([.!?](\s|$)|$)").find_iter(&line).map(|it| it.as_str().trim().to_owned()))
        })
    }
}

/// Returns whether `sentence` contains the name of the file at `path`, with or without its folder.
fn names_the_file(sentence: &str, path: &str) -> bool {
    sentence.contains(path.rsplit('/').next().unwrap_or(path))
}

/// Returns whether `sentence` says that nothing is left undone, in words that would otherwise suggest the opposite, as
/// in "Nothing is missing".
fn says_nothing_is_undone(sentence: &str) -> bool {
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
        AgentReport::parse("r.md", text.as_bytes()).unwrap_err().lines()
    }

    #[test]
    fn a_report_reads_the_same_however_it_was_saved() {
        let expected = AgentReport { status: ReportStatus::TooBig, subject: None, prose: "Split it.".into() };
        for text in
            ["---\nstatus: too_big\n---\nSplit it.", "\u{feff}\r\n \r\n--- \r\nSTATUS: Too-Big\r\n---\r\nSplit it.\r\n"]
        {
            assert_eq!(AgentReport::parse("r.md", text.as_bytes()).unwrap(), expected);
        }
    }

    #[test]
    fn what_was_assumed_or_left_undone_is_found_under_its_heading_or_by_its_words() {
        let caveats = |prose: &str| {
            let report = AgentReport { status: ReportStatus::Done, subject: None, prose: prose.to_owned() };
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
        let report = |prose: &str| AgentReport { status: ReportStatus::Done, subject: None, prose: prose.to_owned() };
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
