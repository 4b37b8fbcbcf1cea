//! Random verbs, edits and hand damage: no verb loses a commit or a line, and `reconcile` converges.
//!
//! Each edit appends a line that is written nowhere else. A line is safe while a file on disk has it, or an object
//! that a ref, a HEAD or an index leads to. Reflogs do not count. What the damage itself destroys is not lyx's loss.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::world::*;

const MOVES: usize = 70;
const SLUGS: [&str; 3] = ["a", "b", "c"];
const MARK: &str = "precious-";

#[test]
#[ignore = "long"]
fn nothing_is_lost_and_reconcile_converges_in_an_adopted_hub() {
    seeds().for_each(|seed| Trial::run(seed, false));
}

#[test]
#[ignore = "long"]
fn nothing_is_lost_and_reconcile_converges_in_a_cloned_hub() {
    seeds().for_each(|seed| Trial::run(seed, true));
}

/// `LYX_SEEDS=100..200` tries others.
fn seeds() -> std::ops::Range<u64> {
    let range = std::env::var("LYX_SEEDS").unwrap_or("0..3".to_owned());
    let (first, end) = range.split_once("..").expect("LYX_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

struct Trial {
    world: World,
    random: fastrand::Rng,
    /// The lines and the commits' ids that must stay safe.
    precious: BTreeSet<String>,
    /// What has been done, for the message of a failure.
    story: Vec<String>,
}

impl Trial {
    fn run(seed: u64, is_cloned: bool) {
        let owner = World::published();
        let world = if is_cloned { owner.machine("hub") } else { owner.view(owner.repo.clone(), owner.hub()) };
        world.git(&["branch", "other"]);
        world.script("on_implement() { echo $$ >agent-$$ && report; }").set("fabric", "patience=1ms");
        let random = fastrand::Rng::with_seed(2 * seed + u64::from(is_cloned));
        let story = vec![format!("seed {seed}")];
        let mut trial = Self { world, random, precious: BTreeSet::new(), story };
        SLUGS.iter().for_each(|slug| drop(trial.lyx(&format!("fabric add {slug}"))));
        for _ in 0..MOVES {
            let slug = trial.pick(&SLUGS);
            match trial.random.u8(..20) {
                0..7 if !trial.world.hub().join(slug).exists() => drop(trial.lyx(&format!("fabric add {slug}"))),
                0..7 => trial.edit(slug),
                7..10 => trial.damage(slug),
                10 => trial.converge(),
                _ => trial.use_a_verb(slug),
            }
        }
        trial.converge();
    }

    fn use_a_verb(&mut self, slug: &str) {
        let verb = self.pick(&[
            "fabric add @",
            "fabric add @",
            "fabric remove @",
            "fabric remove @ --force",
            "loom abandon --task @",
            "fabric rescued --restore @",
            "fabric cleanup",
            "fabric prune",
            "fabric unwire",
            "fabric unwire --force",
            "fabric checkout main",
            "fabric checkout other",
            "fabric checkout lyx/@ --task @",
            "fabric commit -m Commit --task @",
            "fabric sync",
            "fabric merge-in --task @",
            "fabric merge-stage . --task @",
            "fabric merge @",
            "fabric merge @",
            "fabric merge --continue @",
            "fabric merge --abort @",
            "run Work --slug @ --recipe quick --verify true --agent-cmd",
        ]);
        let ran = self.lyx(&verb.replace('@', slug));
        if verb.contains("unwire") && ran.code == 0 {
            self.lyx("fabric adopt").succeeds();
        }
    }

    fn lyx(&mut self, line: &str) -> Ran {
        let agent = self.world.agent();
        let ran =
            self.world.lyx(&Vec::from_iter(line.split(' ').chain(line.ends_with("-cmd").then_some(agent.as_str()))));
        self.story.push(format!("lyx {line} -> {} {}", ran.code, ran.text("error")));
        self.require(ran.code == 0 || ran.json["hints"][0].is_string(), &format!("no remedy: {ran:?}"));
        let safe = self.safe();
        // A commit whose line is on a parent branch has been squashed, and is not needed any more.
        let on_parents = self.try_git(&self.world.repo, &["log", "-p", "main", "other"]).unwrap_or_default();
        let is_squashed = |id: &String| {
            let subject = self.try_git(&self.world.repo, &["log", "-1", "--format=%s", id]);
            subject.is_some_and(|line| on_parents.lines().any(|it| it == line.replace("Add ", "+")))
        };
        let lost: Vec<&String> = self.precious.difference(&safe).filter(|lost| !is_squashed(lost)).collect();
        self.require(lost.is_empty(), &format!("lost {lost:?}\n{}", ran.stderr));
        self.precious.retain(|kept| safe.contains(kept));
        ran
    }

    fn converge(&mut self) {
        let first = self.lyx("fabric reconcile");
        self.require(first.code == 0, &first.stdout);
        let second = self.lyx("fabric reconcile");
        let list = self.lyx("fabric list");
        self.require(second.code == 0 && second.results().is_empty(), &second.stdout);
        for pair in list.json["pairs"].as_array().unwrap().iter().filter(|pair| pair["here"] == true) {
            let warp = Path::new(pair["warp"].as_str().unwrap());
            let is_sound = warp.join("_lyx/pair.json").is_file() && self.try_git(warp, &["status"]).is_some();
            self.require(is_sound && pair["drift"][0].is_null(), &pair.to_string());
        }
    }

    fn edit(&mut self, slug: &str) {
        let hub = self.world.hub();
        let line = format!("{MARK}{}", self.story.len());
        let places = [hub.join(slug), hub.join(slug), hub.join(slug), self.world.repo.clone()];
        let wefts = [hub.join(format!("{slug}-weft")), hub.join("project-weft"), hub.join("_board")];
        let (folder, in_the_weft) =
            if self.random.u8(..4) == 0 { (self.pick(&wefts), true) } else { (self.pick(&places), false) };
        let file = folder.join(self.pick(&["greeting.txt", "greeting.txt", "new.txt", &format!("{line}.txt")]));
        let how =
            if in_the_weft { "leave" } else { self.pick(&["leave", "leave", "stage", "commit", "commit", "detach"]) };
        if !folder.is_dir() || folder.is_symlink() {
            return;
        }
        // This also resolves a conflict, by keeping both sides.
        let old = fs::read_to_string(&file).unwrap_or_default();
        let kept: String = old.split_inclusive('\n').filter(|it| !it.starts_with(['<', '|', '=', '>'])).collect();
        put(&file, format!("{kept}{line}\n"));
        self.story.push(format!("write {line} to {}, and {how}", file.display()));

        let is_a_checkout = folder.join(".git").exists();
        if is_a_checkout && how == "detach" && folder != self.world.repo {
            self.try_git(&folder, &["switch", "--detach"]);
        }
        if is_a_checkout && how != "leave" {
            self.try_git(&folder, &["add", &sys::fs::name_of(&file)]);
        }
        if is_a_checkout
            && ["commit", "detach"].contains(&how)
            && self.try_git(&folder, &["commit", "-m", &format!("Add {line}")]).is_some()
        {
            self.precious.extend(self.try_git(&folder, &["rev-parse", "HEAD"]));
        }
        self.precious.insert(line);
    }

    fn damage(&mut self, slug: &str) {
        let hub = self.world.hub();
        let repo = self.world.repo.clone();
        let parts = [
            "@",
            "@/.git",
            "@/_lyx",
            "@-weft",
            "@-weft/.git",
            "@-weft/pair.json",
            "project-weft",
            "_board",
            "_scratch",
            "_portals",
            "_launchers",
            "_landing",
            "_weft.git/refs/heads/task/@",
            "_weft.git/worktrees/@-weft",
        ];
        let own = ["_lyx", ".git/info/exclude", ".git/worktrees/@", ".git/refs/heads/lyx/@"];
        let targets = parts.iter().map(|part| (&hub, part)).chain(own.iter().map(|part| (&repo, part)));
        let target = self.pick(&Vec::from_iter(targets.map(|(top, part)| top.join(part.replace('@', slug)))));
        let is_pairs =
            [hub.join(slug), hub.join(slug).join("_lyx"), hub.join(format!("{slug}-weft"))].contains(&target);
        match self.random.u8(..10) {
            0 if repo.starts_with(&hub) => self.relocate(&hub, |moved| (moved.join(repo.file_name().unwrap()), moved)),
            0 => self.relocate(&hub, |moved| (repo.clone(), moved)),
            1 => self.relocate(&repo, |moved| (moved, hub.clone())),
            choice => {
                self.story.push(format!("delete {}", target.display()));
                let _ = fs::remove_file(&target).or_else(|_| fs::remove_dir_all(&target));
                if choice < 6 && is_pairs && target.parent().unwrap().is_dir() {
                    let line = format!("{MARK}{}", self.story.len());
                    put(&if choice < 4 { target } else { target.join("mine.txt") }, format!("{line}\n"));
                    self.story.push(format!("put {line} in its place"));
                    self.precious.insert(line);
                }
            }
        }
        let safe = self.safe();
        self.precious.retain(|kept| safe.contains(kept));
    }

    fn relocate(&mut self, folder: &Path, prime_and_hub: impl Fn(PathBuf) -> (PathBuf, PathBuf)) {
        let moved = folder.with_file_name(format!("moved-{}", self.story.len()));
        self.story.push(format!("move {} to {}", folder.display(), moved.display()));
        fs::rename(folder, &moved).unwrap();
        let (repo, hub) = prime_and_hub(moved);
        self.world = self.world.view(repo, hub);
    }

    /// Every line and commit that could still be got at.
    fn safe(&self) -> BTreeSet<String> {
        let mut found = on_disk(&self.world.hub()) + &on_disk(&self.world.repo);
        let mut safe = BTreeSet::new();
        for repository in [self.world.repo.clone(), self.world.hub().join("_weft.git")] {
            let all = ["rev-list", "--all", "--indexed-objects", "--objects", "--no-object-names"];
            let objects = self.try_git(&repository, &all);
            self.require(objects.is_some(), &format!("git cannot list the objects of {}", repository.display()));
            let objects = objects.unwrap_or_default();
            let mut reader = self.world.command("git", &repository, &["cat-file", "--batch"]);
            let mut reader = reader.stdin(Stdio::piped()).spawn().unwrap();
            let mut input = reader.stdin.take().unwrap();
            let ids = objects.clone();
            std::thread::spawn(move || writeln!(input, "{ids}"));
            found += &String::from_utf8_lossy(&reader.wait_with_output().unwrap().stdout);
            safe.extend(objects.lines().map(String::from));
        }
        safe.extend(found.lines().filter(|line| line.starts_with(MARK)).map(String::from));
        safe
    }

    fn try_git(&self, folder: &Path, words: &[&str]) -> Option<String> {
        let output = self.world.command("git", folder, words).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.random.choice(choices).unwrap().clone()
    }

    #[track_caller]
    fn require(&self, holds: bool, fault: &str) {
        assert!(holds, "{fault}\n{}", self.story.join("\n"));
    }
}

/// The text of all files but git's own and lyx's scratch.
fn on_disk(folder: &Path) -> String {
    let is_visible = |file: &PathBuf| {
        !file.iter().any(|part| [".git", "_weft.git", "_scratch", "_landing"].iter().any(|it| part == *it))
    };
    sys::fs::files_below(folder).filter(is_visible).filter_map(|file| fs::read_to_string(file).ok()).collect()
}
