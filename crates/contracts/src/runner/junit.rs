//! JUnit's XML, which Maven writes, and which most other runners can.

use std::path::Path;

use roxmltree::{Document, Node};

use super::{Case, Outcome, Place};

/// `place_of` is given a case's class. `folder` is where a case's `file` starts.
pub(super) fn cases_in(xml: &str, folder: &Path, place_of: impl Fn(&str) -> Place) -> Vec<Case> {
    let Ok(document) = Document::parse(xml) else { return Vec::new() };
    let case = |node: Node<'_, '_>| {
        let child = |names: &[&str]| node.children().find(|it| names.contains(&it.tag_name().name()));
        let outcome = match child(&["failure", "error"]) {
            Some(failure) => {
                Outcome::Failed(failure.attribute("message").or(failure.text()).unwrap_or_default().to_owned())
            }
            None if child(&["skipped"]).is_some()
                || matches!(node.attribute("status"), Some("notrun" | "disabled")) =>
            {
                Outcome::Skipped
            }
            None => Outcome::Passed,
        };
        let [class, name] = ["classname", "name"].map(|key| node.attribute(key).unwrap_or_default());
        let file = node.attribute("file").map(|it| sys::fs::without_dots(&folder.join(it)));
        let file =
            file.and_then(|it| Some(it.strip_prefix(folder).ok().filter(|_| it.is_file())?.to_str()?.to_owned()));
        let classes = Vec::from_iter(class.rsplit('.').next().unwrap_or(class).split('$'));
        // Of a test with parameters, the name alone selects each case.
        let bare = name.split(['(', '[', '{']).next().unwrap_or(name).trim();
        let place = file.map_or_else(|| place_of(class), Place::File);
        let mut groups = Vec::from_iter(
            node.ancestors().filter(|it| it.has_tag_name("testsuite")).filter_map(|it| it.attribute("name")),
        );
        groups.reverse();
        let by_groups = Case::named(Place::Unknown, &[&groups[..], &[name]].concat(), &[" > "], Outcome::Skipped).names;
        let mut case = Case::named(place, &[&classes[..], &[bare]].concat(), &[".", "#", "::"], outcome);
        // A class that fails outside its tests is a case without a name.
        case.names = case
            .names
            .filter(|_| !name.is_empty() && name != class)
            .map(|names| [names, by_groups.unwrap_or_default()].concat());
        case
    };
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase")).map(case);
    cases.filter(|case| case.names.is_some() || case.outcome != Outcome::Passed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_reports() {
        let sample = r#"<testsuite name="a"><testcase classname="b.C$D" name="e(1)" file="f"><failure message="g"/>
            </testcase><testcase name="h"><skipped/></testcase></testsuite>"#;
        fuzz::text(&[sample], |it| cases_in(it, Path::new("/p"), |_| Place::Unknown));
    }
}
