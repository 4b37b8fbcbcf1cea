//! The project's own shape: docs that keep up with the code.

use std::path::{Path, PathBuf};

use strum::VariantArray;

use crate::world::*;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: &str) -> String {
    text(&root().join(path))
}

fn files_in(folders: &[&str], extension: &str) -> Vec<PathBuf> {
    let files = folders.iter().flat_map(|folder| sys::fs::files_below(&root().join(folder)));
    files.filter(|file| file.extension().is_some_and(|found| found == extension)).collect()
}

fn help_of(world: &World, words: &[&str], page: &mut String) {
    let help = world.lyx(&[words, &["-h"]].concat()).stdout;
    let own = help.split("Options of every command").next().filter(|_| !words.is_empty()).unwrap_or(&help);
    let lines: Vec<&str> = own.trim_end().lines().map(str::trim_end).collect();
    *page += &format!("\n## {}\n\n```text\n{}\n```\n", [&["lyx"], words].concat().join(" "), lines.join("\n"));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for verb in listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next()) {
        if verb != "help" && (words, verb) != (&["loom"], "run") {
            help_of(world, &[words, &[verb]].concat(), page);
        }
    }
}

#[test]
fn the_command_reference_is_the_help() {
    let mut page =
        "# Commands\n\nMade from the help. To make it again: `UPDATE_DOCS=1 cargo test reference`.\n".to_owned();
    help_of(&World::without_repository("anywhere"), &[], &mut page);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        put(&root().join("docs/reference/commands.md"), &page);
    }
    assert!(
        read("docs/reference/commands.md") == page,
        "docs/reference/commands.md is out of date: UPDATE_DOCS=1 cargo test reference"
    );
}

#[test]
fn the_schemas_in_the_specs_are_those_that_lyx_makes() {
    for (name, schema) in steering::adopt::schema_files() {
        let path = root().join("specs/schemas").join(&name);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            put(&path, &schema);
        }
        assert!(text(&path).as_bytes() == schema, "{name} is out of date: UPDATE_DOCS=1 cargo test schemas");
    }
}

#[test]
fn the_commands_that_the_skills_and_the_prose_name_exist() {
    let reference = read("docs/reference/commands.md");
    let mut commands = Vec::new();
    for page in files_in(&["plugins", "docs", "specs"], "md").iter().filter(|it| !it.ends_with("commands.md")) {
        let page = text(page);
        let in_prose = page.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
        let in_skills = page.lines().filter(|line| line.starts_with("  ")).map(str::trim);
        commands.extend(in_prose.chain(in_skills).filter(|it| it.starts_with("lyx ")).map(sys::text::one_line));
    }
    assert!(commands.len() > 100);
    for command in commands.iter().map(|it| it.replace("lyx loom run", "lyx run")) {
        let mut words = command.split(' ').skip(1);
        let mut verb = "lyx".to_owned();
        let help_of = |verb: &str| reference.split_once(&format!("\n## {verb}\n"))?.1.split("\n## ").next();
        while help_of(&verb).unwrap_or_else(|| panic!("{command}")).contains("Commands:")
            && let Some(word) = words.next().filter(|word| !word.starts_with('-'))
            && (verb != "lyx config" || help_of(&format!("{verb} {word}")).is_some())
        {
            verb = format!("{verb} {word}");
        }
        let is_own = |word: &&str| word.starts_with("--") && !["--task", "--json", "--help"].contains(word);
        for flag in command.split(' ').filter(is_own) {
            assert!(help_of(&verb).unwrap().contains(flag), "{command}");
        }
    }
}

#[test]
fn the_specs_name_every_error_code_setting_and_stencil_variable() {
    for code in sys::ErrorCode::VARIANTS {
        assert_contains(&read("specs/output.md"), &format!("`{code}`"));
    }
    for module in settings::config::SettingsModule::ALL {
        for key in module.keys() {
            let default = if key.default.is_empty() { String::new() } else { format!("`{}`", key.default) };
            assert_contains(
                &read("specs/config.md"),
                &format!("| `{module}` | `{}` | {default} | {} |", key.name, key.about),
            );
        }
    }
    for variable in serde_json::json!(shuttle::Brief::default()).as_object().unwrap().keys() {
        assert_contains(&read("specs/stencil.md"), &format!("`{variable}`"));
    }
}

#[test]
fn the_tests_that_the_constraints_name_exist() {
    let sources: String = files_in(&["cmd", "crates"], "rs").iter().map(|file| text(file)).collect();
    let constraints = read("CONSTRAINTS.md");
    let names: Vec<&str> =
        constraints.split('`').skip(1).step_by(2).filter(|name| name.matches('_').count() > 2).collect();
    assert!(!names.is_empty());
    for name in names {
        assert!(sources.contains(&format!("fn {name}()")), "there is no test {name}");
    }
}

#[test]
fn the_examples_in_the_stencils_and_specs_are_valid() {
    let examples = |path: &str| {
        read(path)
            .split("```markdown\n")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let first = |path: &str| examples(path).remove(0).into_bytes();
    formats::discussion::check("", &first("stencils/format-discussion.md")).unwrap();
    for (verdict, report) in
        [("stencils/format-verdict.md", "stencils/format-report.md"), ("specs/verdict.md", "specs/report.md")]
    {
        formats::Verdict::parse("", &first(verdict)).unwrap();
        formats::AgentReport::parse("", &first(report)).unwrap();
    }
    for route in ["stencils/route.md", "specs/route.md"] {
        formats::RecipeProposal::parse("", &first(route)).unwrap();
    }
    let [overview, card] = examples("stencils/format-plan.md").try_into().unwrap();
    for card in [card.into_bytes(), first("specs/plan.md")] {
        let files =
            [("00-overview.md", overview.clone().into_bytes()), ("01-a.md", b"# A".to_vec()), ("02-b.md", card)];
        formats::plan::Plan::parse("", &files.map(|(name, content)| (name.to_owned(), content)).into()).unwrap();
    }
}

#[test]
fn every_link_in_the_docs_leads_to_a_file() {
    for page in files_in(&["docs", "specs"], "md").into_iter().chain([root().join("README.md")]) {
        for target in text(&page)
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|it| !it.starts_with("https:"))
        {
            let (file, section) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let heading = format!("# {}\n", section.replace('-', " "));
            let has_section = || section.is_empty() || text(&file).to_lowercase().contains(&heading);
            assert!(file.exists() && has_section(), "{} links to {target}", page.display());
        }
    }
}
