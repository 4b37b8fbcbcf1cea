//! Hubs that earlier versions have left in mid-run, from `tests/samples`. `sandbox/run sample` makes one.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::world::*;

const STOPPED: [&str; 9] = ["midway", "lanes", "small", "bugfix", "approved", "manual", "killed", "moving", "pull"];

/// A file of each format, from the hub's top, and a command that needs it.
const FORMATS: &[(&str, &str)] = &[
    ("../knowledge/lyx-bundle.json", "okf export ../knowledge"),
    ("../my project/.git/lyx/hub.json", "status"),
    ("../my project/.git/lyx/exclude.json", "fabric unwire --force"),
    ("_hub.json", "status"),
    ("_board/weft.json", "fabric clone git://127.0.0.1:29418/weft.git --into ../other"),
    ("_board/config/fabric.yaml", "config validate"),
    ("_board/recipes/own.yaml", "recipe validate"),
    ("_board/tasks/first.md", "board edit first --title Other"),
    ("_board/tasks/.runs/landed.json", "board edit landed --title Other"),
    ("_board/stencils/.shipped/route.md.pending.json", "stencil sync route"),
    ("_local/drain.json", "board run"),
    ("_scratch/midway/litter.json", "run --task midway"),
    ("midway-weft/pair.json", "run --task midway"),
    ("midway-weft/task.json", "run --task midway"),
    ("midway-weft/recipe.yaml", "run --task midway"),
    ("midway-weft/status.json", "run --task midway"),
    ("midway-weft/journal.json", "run --task midway"),
    ("midway-weft/batches.json", "run --task midway"),
    ("midway-weft/webster.json", "run --task midway"),
    ("midway-weft/steps/card-01-1-implement/step.json", "loom log midway"),
    ("midway-weft/steps/card-01-1-implement/brief.json", "stencil try implement --task midway --dry-run"),
    ("approved-weft/reviews/code-review.json", "run --task approved"),
    ("bugfix-weft/regression.json", "run --task bugfix"),
    ("landed-weft/landing.json", "loom status landed"),
    ("lanes-weft/unjoined.json", "fabric push --task lanes"),
    ("_scratch/manual/steps/discussion-write-1/1/orders.json", "run --task manual"),
    ("_scratch/manual/steps/discussion-write-1/1/complaints.json", "run --task manual"),
];

fn samples() -> Vec<PathBuf> {
    sys::fs::entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples")).unwrap()
}

/// Unpacks one in another place than it was made in, with its remotes beside it.
fn thaw(sample: &Path) -> World {
    let world = World::without_repository("my project");
    tar::Archive::new(flate2::read::GzDecoder::new(File::open(sample).unwrap())).unpack(&world.root).unwrap();
    world.git(&["config", "--global", &format!("url.{}.insteadOf", world.url("remotes/")), "git://127.0.0.1:29418/"]);
    for slug in STOPPED {
        world.release(slug);
    }
    world.fabric("reconcile").succeeds();
    world
}

#[test]
#[ignore = "long"]
fn every_frozen_hub_opens_whole_and_its_tasks_finish() {
    assert!(!samples().is_empty());
    for world in samples().iter().map(|sample| thaw(sample)) {
        let states = "approved waiting, bugfix paused, first ready, killed interrupted, landed done, lanes paused, \
                      manual waiting, midway paused, moving interrupted, pull waiting, refused ready, second held, \
                      small paused";
        let listed = world.typed("status").succeeds().table("tasks", &["slug", "status"]);
        assert_eq!(BTreeSet::from_iter(listed.split(", ")), BTreeSet::from_iter(states.split(", ")));
        assert_eq!(world.typed("loom log removed").succeeds().json["agent_steps"], 2);
        assert_eq!(world.typed("cost landed").succeeds().json["usage"]["input_tokens"], 2_000_000);
        assert_eq!(world.typed("cost small").succeeds().json["cards"]["local"], 3);
        assert_eq!(world.typed("record check").succeeds().json["anchors"], 1);
        assert_contains(&world.typed("contract get tax").succeeds().text("signature"), "(price)");
        assert_contains(&world.typed("board list").succeeds().text("notes"), "An idea");
        world.typed("okf import ../knowledge --dry-run").succeeds();
        assert_contains(&world.typed("loom status pull").text("pull_request"), "/pull/1");
        let bulletins = sys::fs::entries(&world.hub().join("_meter/others")).unwrap();
        assert!(sys::stored::load::<shuttle::MeterSnapshot>(&bulletins[0]).unwrap().is_some());
        world.typed("stencil sync route --keep-mine").succeeds();
        assert!(text(&world.board("stencils/route.md")).starts_with("Mine."));

        for slug in STOPPED {
            let flags = match slug {
                "manual" => "--agent-cmd 'sh ~/agent.sh'",
                // The GitHub that had its pull request is gone.
                "pull" => "--land merge",
                _ => "",
            };
            world.typed(&format!("run --task {slug} {flags}")).lands();
            assert_eq!(world.typed(&format!("loom replay {slug}")).succeeds().json["identical"], true);
        }
        world.typed("board run --verify 'sh check.sh' --agent-cmd 'sh ~/agent.sh'").succeeds();

        let written = "approved-1 first-1 killed-1 killed-2 landed-1 lanes-1 lanes-2 lanes-3 manual-1 manual-2 \
                       manual-3 midway-1 midway-2 midway-3 moving-1 pull-1 refused-1 removed-1 second-1 small-1 \
                       small-2 small-3";
        let files = world.git_in(&world.root.join("remotes/project.git"), &["ls-tree", "--name-only", "main"]);
        let numbered = files.lines().filter(|name| name.contains('-')).filter_map(|name| name.strip_suffix(".txt"));
        assert_eq!(Vec::from_iter(numbered).join(" "), written);
        assert_eq!(text(&world.repo.join("greeting.txt")), "goodbye\n");
        // What was finished is not done again, and the operator's stencil is still theirs.
        assert_eq!(world.calls().split(' ').filter(|role| *role == "plan").count(), 1);
        assert_contains(&world.prompt("implement-1"), "Write in lower case.");
    }
}

#[test]
#[ignore = "long"]
fn a_newer_version_of_any_format_is_refused_and_left_as_it_is() {
    let world = thaw(samples().last().unwrap());
    let mut faults = Vec::new();
    let hub = world.hub();
    let one_of = |folder: &str, ending: &str| {
        let mut files = sys::fs::files_below(&hub.join(folder));
        files.find(|file| file.to_string_lossy().contains(ending)).unwrap_or_else(|| panic!("{folder}"))
    };
    let named_by_chance = [
        (one_of("approved-weft/evidence", "approval-"), "run --task approved"),
        (one_of("_board/records", "REQ-"), "record check"),
        (one_of("_board/records", "CTR-"), "record check"),
        (one_of("_scratch/killed/requests", ".json"), "run --task killed"),
    ];
    for (file, words) in FORMATS.iter().map(|(file, words)| (hub.join(file), *words)).chain(named_by_chance) {
        let old = text(&file);
        let new = ["\"version\": ", "version: "]
            .iter()
            .fold(old.clone(), |it, key| if it == old { it.replacen(key, &format!("{key}9"), 1) } else { it });
        let save = |content: &str| {
            fs::write(&file, content).unwrap();
            let folder = file.parent().unwrap();
            if file.ancestors().any(|it| it.to_string_lossy().ends_with("-weft") || it.ends_with("_board")) {
                world.git_in(folder, &["commit", "--quiet", "--message", "Edit", "--", file.to_str().unwrap()]);
            }
            if file.ends_with("weft.json") {
                world.git_in(folder, &["push", "--quiet", "origin", "main"]);
            }
        };
        save(&new);
        let ran = world.typed(words);
        if ran.code == 0 || !ran.stdout.contains("newer lyx") || fs::read_to_string(&file).ok() != Some(new) {
            faults.push(format!("{}: `{words}` said {:.300}", file.display(), ran.stdout));
        }
        save(&old);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
