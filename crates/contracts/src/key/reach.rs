//! Which Python code a test can run. A function runs only if something has its name, so names are followed, in
//! whatever file they are defined.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use serde::Deserialize;

use super::widening::{Widening, Width};
use crate::runner::folders_above;

/// The beginnings of the names that Python, pytest and its plugins ask for by themselves.
const CALLED: &str = "__ pytest setup setUp teardown tearDown event_loop anyio_ tmp_path tmpdir monkeypatch cache capture recwarn doctest_";

/// What `lyx_outline.py` says of a file.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Outline {
    /// What runs when it is imported. Classes are part of that.
    pub own: Unit,
    pub units: Vec<Unit>,
    /// The names that it imports, which must exist even if they are never called.
    pub needs: Vec<String>,
    /// A hash of its docstrings.
    pub documents: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Unit {
    pub name: String,
    pub hash: String,
    /// How many of the module's own statements run before it is defined.
    place: String,
    pub names: Vec<String>,
    pub attributes: Vec<String>,
    /// Of its strings and its parameters.
    pub words: Vec<String>,
    imports: Vec<String>,
    /// Modules, if there are such.
    maybe_imports: Vec<String>,
}

/// Finds the project's files by a module's name, wherever `sys.path` starts.
#[derive(Default)]
pub(super) struct Modules {
    /// By the last part of its name: each one's path without its ending, and its file.
    files: HashMap<String, Vec<(String, String)>>,
    folders: HashSet<String>,
}

/// What is known before any file is read.
pub(super) struct Facts<'a> {
    pub modules: &'a Modules,
    /// The top names of all that is installed.
    pub installed: &'a BTreeSet<String>,
    pub trusted: &'a [String],
}

#[derive(Default)]
pub(super) struct Reach {
    /// Those that are imported, and have yet to be read.
    pub unread: BTreeSet<String>,
    /// Each with its outline, and which of its units are reached.
    files: BTreeMap<String, (Rc<Outline>, Vec<bool>)>,
    names: HashSet<String>,
    needs: HashSet<String>,
    /// The imported names that are folders, which need no file to be packages.
    packages: BTreeSet<String>,
    pub widening: Widening,
    /// Of the widest widening.
    pub cause: String,
}

impl Modules {
    pub fn add(&mut self, file: &str) {
        let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
        let stem = name.split('.').next().unwrap_or(name);
        let path =
            if stem == "__init__" { format!("/{folder}") } else { format!("/{folder}/{stem}").replace("//", "/") };
        self.folders.extend(folder.split('/').map(String::from));
        self.files
            .entry(path.rsplit('/').next().unwrap_or_default().to_owned())
            .or_default()
            .push((path, file.to_owned()));
    }

    /// All that importing `module` in the file `from` may load.
    fn resolve(&self, module: &str, from: &str) -> Vec<&str> {
        let bare = module.trim_start_matches('.');
        let start = (module.len() - bare.len())
            .checked_sub(1)
            .map(|levels| folders_above(from).nth(levels).unwrap_or_default());
        let mut path = format!("/{}", start.unwrap_or_default()).trim_end_matches('/').to_owned();
        let mut found = Vec::new();
        for part in bare.split('.') {
            let is_at = |its: &str, path: &str| if start.is_some() { its == path } else { its.ends_with(path) };
            if part == "*" {
                let inside = self
                    .files
                    .values()
                    .flatten()
                    .filter(|(its, _)| its.rsplit_once('/').is_some_and(|it| is_at(it.0, &path)));
                found.extend(inside.map(|(_, file)| file.as_str()));
            }
            path = format!("{path}/{part}");
            found.extend(
                self.files
                    .get(part)
                    .into_iter()
                    .flatten()
                    .filter(|(its, _)| is_at(its, &path))
                    .map(|(_, file)| file.as_str()),
            );
        }
        found
    }
}

impl Reach {
    /// A file that is not there counts for nothing.
    pub fn load(&mut self, file: &str) {
        let packages = folders_above(file).map(|folder| format!("{folder}__init__.py"));
        self.unread.extend(packages.chain([file.to_owned()]).filter(|it| !self.files.contains_key(it)));
    }

    /// Reaches all tests of a file, and those that it imports.
    pub fn take_whole(&mut self, file: &str, outline: &Outline) {
        self.names.extend(outline.units.iter().map(|unit| &unit.name).chain(&outline.needs).cloned());
        if outline.needs.iter().any(|name| name == "*") {
            self.widen(Widening { width: Width::Modules, reads: false }, || format!("{file} imports *"));
        }
    }

    pub fn mention(&mut self, name: &str) {
        self.names.insert(name.to_owned());
    }

    pub fn mentions(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    pub fn widen(&mut self, by: Widening, cause: impl FnOnce() -> String) {
        let Widening { width, reads } = self.widening;
        if by.width > width || (by.reads && self.cause.is_empty()) {
            self.cause = cause();
        }
        self.widening = Widening { width: width.max(by.width), reads: reads || by.reads };
    }

    /// `from` is the importing file. Unless `is_certain`, it may be no module's name at all.
    pub fn import(&mut self, facts: &Facts<'_>, module: &str, from: &str, is_certain: bool) {
        let files = facts.modules.resolve(module, from);
        let top = module.split('.').next().unwrap_or(module);
        let is_unknown = is_certain && !top.is_empty() && files.is_empty() && !facts.modules.folders.contains(top);
        self.packages
            .extend(module.split('.').filter(|it| is_certain && facts.modules.folders.contains(*it)).map(String::from));
        let foreign = Widening::of_module(module, facts.trusted);
        // What `from a import b` takes out of a plain package is plain too, and a dotted string is only text.
        let is_foreign = facts.installed.contains(top)
            && (is_certain || Widening::of_module(top, facts.trusted).width < foreign.width);
        if is_unknown || is_foreign {
            self.widen(foreign, || format!("{from} imports {module}"));
        }
        for file in files {
            match file.ends_with(".py") {
                true => self.load(file),
                false => self.widen(Widening::PROJECT, || format!("{from} imports {file}")),
            }
        }
    }

    /// Takes in a file that was unread.
    pub fn read(&mut self, facts: &Facts<'_>, file: &str, outline: Rc<Outline>) {
        self.files.insert(file.to_owned(), (outline.clone(), vec![false; outline.units.len()]));
        self.unread.remove(file);
        self.needs.extend(outline.needs.iter().cloned());
        self.enter(facts, file, &outline.own);
    }

    /// Follows the names that are known, until no more functions are reached.
    pub fn spread(&mut self, facts: &Facts<'_>) {
        loop {
            let mut due = Vec::new();
            let is_whole = self.widening.width >= Width::Modules;
            for (file, (outline, reached)) in &mut self.files {
                for (place, unit) in outline.units.iter().enumerate() {
                    let is_called = is_whole
                        || self.names.contains(&unit.name)
                        || CALLED.split(' ').any(|it| unit.name.starts_with(it));
                    if is_called && !std::mem::replace(&mut reached[place], true) {
                        due.push((file.clone(), outline.clone(), place));
                    }
                }
            }
            if due.is_empty() {
                return;
            }
            due.iter().for_each(|(file, outline, place)| self.enter(facts, file, &outline.units[*place]));
        }
    }

    fn enter(&mut self, facts: &Facts<'_>, file: &str, unit: &Unit) {
        for (name, is_attribute) in
            unit.names.iter().map(|it| (it, false)).chain(unit.attributes.iter().map(|it| (it, true)))
        {
            self.widen(Widening::of_name(name, is_attribute), || format!("{file} uses {name}"));
        }
        for word in unit.words.iter().filter(|it| ["pytester", "testdir", "__doc__", "__dict__"].contains(&it.as_str()))
        {
            self.widen(Widening::of_name(word, true), || format!("{file} uses {word}"));
        }
        self.names.extend(unit.mentions().cloned());
        unit.imports.iter().for_each(|module| self.import(facts, module, file, true));
        unit.maybe_imports.iter().for_each(|module| self.import(facts, module, file, false));
        if self.widening.reads && self.names.contains(".py") {
            self.widen(Widening { width: Width::Text, reads: true }, || "a string names a Python file".to_owned());
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    /// What the key is made of.
    pub fn parts(&self) -> Vec<&str> {
        let mut parts = Vec::from_iter(self.packages.iter().map(String::as_str));
        for (file, (outline, reached)) in &self.files {
            parts.extend([file.as_str(), &outline.own.hash]);
            parts.extend((self.widening.width >= Width::Modules).then_some(outline.documents.as_str()));
            for (unit, is_reached) in outline.units.iter().zip(reached) {
                let must_exist = *is_reached || self.needs.contains(&unit.name);
                parts.extend([unit.name.as_str(), &unit.place].into_iter().filter(|_| must_exist));
                parts.extend(is_reached.then_some(unit.hash.as_str()));
            }
        }
        parts
    }
}

impl Unit {
    /// Code that could do anything.
    pub fn unknown(hash: String) -> Self {
        Self { hash, names: vec!["exec".to_owned()], ..Self::default() }
    }

    pub fn mentions(&self) -> impl Iterator<Item = &String> {
        self.names.iter().chain(&self.attributes).chain(&self.words)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reach_of(test: Value) -> Reach {
        let unit = |name: &str, names: &[&str]| json!({ "name": name, "hash": format!("#{name}"), "names": names });
        let project = json!({
            "tests/test_a.py": { "own": { "imports": ["shop.cart"] }, "units": [test], "needs": ["count"] },
            "src/shop/cart.py": { "own": { "maybe_imports": [".tax"] }, "units": [unit("total", &["vat"]), unit("count", &[])] },
            "src/shop/tax.py": { "units": [unit("vat", &[]), unit("duty", &["open"])] },
            "src/tax.py": { "units": [unit("vat", &["eval"])] },
        });
        let mut modules = Modules::default();
        let mut reach = Reach::default();
        project.as_object().unwrap().keys().for_each(|file| modules.add(file));
        let facts = Facts { modules: &modules, installed: &["json", "logging"].map(String::from).into(), trusted: &[] };
        reach.load("tests/test_a.py");
        reach.mention("test");
        while let Some(file) = reach.unread.pop_first() {
            if let Some(outline) = project.get(&file) {
                reach.read(&facts, &file, Rc::new(Outline::deserialize(outline).unwrap()));
                reach.spread(&facts);
            }
        }
        reach
    }

    fn bodies(reach: &Reach) -> String {
        Vec::from_iter(reach.parts().into_iter().filter(|part| part.starts_with('#'))).concat()
    }

    #[test]
    fn names_are_followed_through_imports_and_a_name_that_is_only_imported_must_only_exist() {
        let reach = reach_of(json!({ "name": "test", "names": ["total"], "imports": ["json"] }));
        assert_eq!((bodies(&reach).as_str(), reach.widening), ("#total#vat", Widening::default()));
        assert!(reach.parts().contains(&"count") && !reach.parts().contains(&"duty"));
    }

    #[test]
    fn what_hides_a_name_widens_the_reach() {
        let reach = reach_of(json!({ "name": "test", "names": ["getattr"] }));
        assert_eq!(bodies(&reach), "#total#count#vat#duty");
        assert_eq!(reach.widening, Widening { width: Width::Modules, reads: true });
        for (key, module) in [("imports", "django"), ("imports", "subprocess"), ("maybe_imports", "logging.config")] {
            assert_eq!(reach_of(json!({ "name": "test", key: [module] })).widening, Widening::PROJECT, "{module}");
        }
    }
}
