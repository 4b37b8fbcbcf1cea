//! Each limit that the specs state, from both sides, with lyx held to 1 GiB of memory and a minute of processor time.

use std::fs;

use crate::world::*;

const MIB: usize = 1 << 20;

fn adopted() -> World {
    let world = World::new();
    world.fabric("adopt").succeeds();
    world
}

fn capped(world: &World, words: &str) -> Ran {
    let script = format!("ulimit -d 1048576 && ulimit -t 60 && exec \"$0\" {words}");
    Ran::of(&mut world.command("sh", &world.repo, &["-c", &script, env!("CARGO_BIN_EXE_lyx")]))
}

/// `lay_out` makes an input of a size, and gives the command that reads it.
#[track_caller]
fn holds(world: &World, limit: usize, refusal: &str, lay_out: impl Fn(usize) -> String) {
    let past = capped(world, &lay_out(limit + 1));
    assert!([1, 2].contains(&past.code) && past.stdout.contains(refusal), "{:.600}{:.600}", past.stdout, past.stderr);
    let at = capped(world, &lay_out(limit));
    assert!(at.code == 0, "{:.600}{:.600}", at.stdout, at.stderr);
}

/// `start`, filled up to `size` bytes.
fn filled(start: &str, size: usize) -> String {
    format!("{start}{}\n", "x".repeat(size - start.len() - 1))
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(line).collect()
}

#[test]
fn of_names_and_numbers() {
    let world = adopted();
    holds(&world, 64, "64", |size| format!("board add Title --slug {}", "s".repeat(size)));
    holds(&world, 300, "300", |size| format!("board edit {} --title {}", "s".repeat(64), "é".repeat(size)));
    holds(&world, 64, "64", |count| format!("board add Lanes --lanes {count}"));
    holds(&world, 7 * 24 * 3600, "7d", |seconds| format!("config shuttle --set timeout={seconds}s"));
    holds(&world, 200, "200", |size| {
        put(&world.root.join("c.yaml"), format!("name: {}\nsignature: f\n", "n".repeat(size)));
        "contract put ../c.yaml".into()
    });
    holds(&world, 64, "64", |size| {
        let _ = fs::remove_file(world.board(&format!("records/{}.md", "R".repeat(65))));
        put(&world.board(&format!("records/{}.md", "R".repeat(size))), "---\ntype: Rule\n---\nText\n");
        "record check".into()
    });
}

#[test]
fn of_yaml_and_recipes() {
    let world = adopted();
    let setting = |text: String| {
        put(&world.board("config/aliases.yaml"), text);
        "config validate".to_owned()
    };
    holds(&world, 256 << 10, "256 KiB", |size| setting(filled("# ", size)));
    holds(&world, 200, "200 keys", |count| setting(numbered(count, |number| format!("a{number}: opus\n"))));
    let copies = |count| numbered(count, |number| format!("a{number}: *a\n"));
    holds(&world, 4, "aliases", |count| setting(format!("a: &a {}\n{}", "m".repeat(100 << 10), copies(count))));

    let recipe = |rows: String| {
        put(
            &world.board("recipes/own.yaml"),
            format!("rows:\n{rows}- {{name: End, engine: Shell, config: {{run: a}}}}\n"),
        );
        "recipe validate own".to_owned()
    };
    let row = |number, next: &str, more: &str| {
        format!("- {{name: R{number}, engine: Shell, config: {{run: a}}, on_done: {next}{more}}}\n")
    };
    holds(&world, 200, "200 rows", |count| {
        recipe(numbered(count - 2, |number| row(number, &format!("R{}", number + 1), "")) + &row(count - 1, "End", ""))
    });
    holds(&world, 100, "100", |count| recipe(row(1, "End", &format!(", on_stuck: End, max_bounces: {count}"))));
}

#[test]
#[ignore = "long"]
fn of_stencils() {
    let world = adopted();
    let conventions = |text: String| {
        put(&world.board("stencils/conventions.md"), text);
        "stencil validate".to_owned()
    };
    holds(&world, 2 * MIB, "2 MiB", |size| conventions(filled("", size)));
    let repeated = |count, text: &str| format!("{{% for _ in range({count}) %}}{text}{{% endfor %}}");
    // The rest of the prompt makes sixteen too many.
    holds(&world, 15, "16 MiB", |count| conventions(repeated(count, &"x".repeat(MIB))));
    holds(&world, 3, "instructions", |count| conventions(repeated(count, &repeated(100_000, "{{ '' }}"))));
    // `conventions` is itself the first.
    holds(&world, 9, "include", |depth| {
        for level in 2..=depth {
            let inner = if level < depth { format!("{{% include \"part-{}\" %}}", level + 1) } else { "Text".into() };
            put(&world.board(&format!("stencils/part-{level}.md")), inner);
        }
        let _ = fs::remove_file(world.board(&format!("stencils/part-{}.md", depth + 1)));
        conventions("{% include \"part-2\" %}".into())
    });
}

#[test]
#[ignore = "long"]
fn of_plans_and_texts() {
    let world = World::new();
    world.run(&["--until", "Plan-Bouncer"]).stops(4, "paused");
    let plan = |cards: usize, size: usize| {
        fs::remove_dir_all(world.weft().join("plan")).unwrap();
        put(&world.weft().join("plan/00-overview.md"), filled("# Title\n\n", size));
        for number in 1..=cards {
            let start = format!("---\ncreate: [{number}.txt]\n---\n# Card\n");
            put(&world.weft().join(format!("plan/{number:02}-card.md")), filled(&start, size));
        }
        format!("loom validate-plan {SLUG}")
    };
    holds(&world, 999, "999", |cards| plan(cards, 100));
    holds(&world, 15, "16 MiB", |cards| plan(cards, MIB));
    holds(&world, MIB, "1 MiB", |size| {
        put(&world.root.join("body"), "x".repeat(size));
        "board add Long --file ../body".into()
    });
    holds(&world, 2 * MIB, "2 MiB", |size| {
        put(&world.root.join("bundle/a.md"), filled("---\ntype: Note\n---\n", size));
        "okf lint ../bundle".into()
    });
}

#[test]
#[ignore = "long"]
fn of_boards_and_contracts() {
    let world = adopted();
    holds(&world, 20_000, "20000", |count| {
        put(&world.root.join("tasks.md"), numbered(count, |number| format!("- [ ] Task {number}\n")));
        "board import ../tasks.md --dry-run".into()
    });
    holds(&world, 10_000, "10000", |count| {
        let file = |number: usize| world.root.join(format!("contracts/c{number}.yaml"));
        (1..=count).for_each(|number| put(&file(number), format!("name: c{number}\nsignature: f\n")));
        let _ = fs::remove_file(file(count + 1));
        "contract import ../contracts --dry-run".into()
    });
}

#[test]
#[ignore = "long"]
fn of_the_files_of_a_checkout() {
    let world = adopted();
    put(
        &world.board("config/runners.yaml"),
        "sh: {files: check.sh, command: 'sh check.sh {report}', toolchain: pwd}\n",
    );
    put(&world.root.join("c.yaml"), "name: c\nsignature: f\nimpl: check.sh::f\ntests: [check.sh::f]\n");
    put(&world.repo.join("check.sh"), "");
    world.typed("contract put ../c.yaml").succeeds();
    let own = world.git(&["ls-files", "--cached", "--others", "--exclude-standard"]).lines().count();
    // Each link to this folder counts as all its files.
    (0..1000).for_each(|number| put(&world.root.join(format!("thousand/{number}")), ""));
    for number in 0..499 {
        std::os::unix::fs::symlink("../thousand", world.repo.join(number.to_string())).unwrap();
    }
    holds(&world, 500_000, "500000 files", |count| {
        let _ = fs::remove_dir_all(world.repo.join("rest"));
        (499_000 + own..count).for_each(|number| put(&world.repo.join(format!("rest/{number}")), ""));
        "contract status".into()
    });
}

#[test]
#[ignore = "long"]
fn of_records() {
    let world = adopted();
    // With its front matter, a text of the whole size is too much.
    holds(&world, 1023, "1 MiB", |kibibytes| {
        put(&world.root.join("text"), "x".repeat(kibibytes << 10));
        "record add --file ../text".into()
    });
    let file = |number: usize| world.board(&format!("records/R{number}.md"));
    (2..50_000).for_each(|number| put(&file(number), format!("---\ntype: Rule\n---\nRule {number}\n")));
    capped(&world, "record add 'The last one'").succeeds();
    capped(&world, "record add 'One too many'").fails("bad_input").says("error", "50000");
}
