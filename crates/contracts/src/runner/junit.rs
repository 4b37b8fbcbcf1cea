//! Parsing reports in JUnit's XML, which Maven writes, and which most other runners can write.

use std::path::Path;

use roxmltree::{Document, Node};

use super::{TestCaseResult, TestLocation, TestOutcome};

/// Returns the test results in `xml`. A case's `file` attribute starts in `folder`. For a case without a usable one,
/// `location_of` is given the case's class name.
pub(super) fn cases_in(xml: &str, folder: &Path, location_of: impl Fn(&str) -> TestLocation) -> Vec<TestCaseResult> {
    let Ok(document) = Document::parse(xml) else { return Vec::new() };
    let case = |node: Node<'_, '_>| {
        let child = |names: &[&str]| node.children().find(|it| names.contains(&it.tag_name().name()));
        let outcome = match child(&["failure", "error"]) {
            Some(failure) => {
                TestOutcome::Failed(failure.attribute("message").or(failure.text()).unwrap_or_default().to_owned())
            }
            None if child(&["skipped"]).is_some()
                || matches!(node.attribute("status"), Some("notrun" | "disabled")) =>
            {
                TestOutcome::Skipped
            }
            None => TestOutcome::Passed,
        };
        let [class, name] = ["classname", "name"].map(|key| node.attribute(key).unwrap_or_default());
        let file = node.attribute("file").map(|it| sys::fs::without_dots(&folder.join(it)));
        let file =
            file.and_then(|it| Some(it.strip_prefix(folder).ok().filter(|_| it.is_file())?.to_str()?.to_owned()));
        let classes = Vec::from_iter(class.rsplit('.').next().unwrap_or(class).split('$'));
        // Of a test with parameters, the name alone selects each case.
        let bare = name.split(['(', '[', '{']).next().unwrap_or(name).trim();
        let location = file.map_or_else(|| location_of(class), TestLocation::File);
        let mut groups = Vec::from_iter(
            node.ancestors().filter(|it| it.has_tag_name("testsuite")).filter_map(|it| it.attribute("name")),
        );
        groups.reverse();
        let by_groups = TestCaseResult::named(
            TestLocation::Unknown,
            &[&groups[..], &[name]].concat(),
            &[" > "],
            TestOutcome::Skipped,
        )
        .names;
        let mut case = TestCaseResult::named(location, &[&classes[..], &[bare]].concat(), &[".", "#", "::"], outcome);
        // A class that fails outside its tests is a case without a name.
        case.names = case
            .names
            .filter(|_| !name.is_empty() && name != class)
            .map(|names| [names, by_groups.unwrap_or_default()].concat());
        case
    };
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase")).map(case);
    cases.filter(|case| case.names.is_some() || case.outcome != TestOutcome::Passed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_reports() {
        let sample = r#"<testsuite name="a"><testcase classname="b.C$D" name="e(1)" file="f"><failure message="g"/>
            </testcase><testcase name="h"><skipped/></testcase></testsuite>"#;
        fuzz::text(&[sample], |it| cases_in(it, Path::new("/p"), |_| TestLocation::Unknown));
    }
}
