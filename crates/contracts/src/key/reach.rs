//! Finding the Python code that a test can run. A function runs only if some code that runs mentions its name, so names
//! are followed, in whatever imported file they are defined.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use serde::Deserialize;

use super::widening::{ReachWidening, ReachWidth};
use crate::runner::folders_above;

/// The prefixes of the functions that Python, pytest and its plugins call without the project naming them.
const IMPLICITLY_CALLED: &str = "__ pytest setup setUp teardown tearDown event_loop anyio_ tmp_path tmpdir monkeypatch cache capture recwarn doctest_";

/// A summary of one Python file, made by the script `lyx_outline.py`: its top-level code and its functions, each with a
/// hash and the names that it uses.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct PythonOutline {
    /// The code that runs when the file is imported. Classes are part of that.
    pub own: PythonCodeUnit,
    /// The parts that run only if something names them, mostly top-level functions.
    pub units: Vec<PythonCodeUnit>,
    /// The names that the file imports or lists in `__all__`, which must exist even if they are never called.
    pub needs: Vec<String>,
    /// A hash of the file's docstrings.
    pub documents: String,
}

/// A piece of a Python file that runs as a whole, either one top-level function or the module's top-level code, with
/// its hash and the names and modules that it uses.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct PythonCodeUnit {
    pub name: String,
    pub hash: String,
    /// How many of the module's top-level statements run before the function is defined.
    place: String,
    /// The plain names that the code uses.
    pub names: Vec<String>,
    /// The names that the code uses after a dot.
    pub attributes: Vec<String>,
    /// The words in the code's strings, and the names of its parameters and keyword arguments.
    pub words: Vec<String>,
    imports: Vec<String>,
    /// Dotted names that may or may not be modules, such as `a.b` from a string or from `from a import b`.
    maybe_imports: Vec<String>,
}

/// An index of the project's Python files by module name, which resolves an import to the files that it may load,
/// wherever `sys.path` starts.
#[derive(Default)]
pub(super) struct PythonModuleIndex {
    /// By the last part of a module's name: each such module's path without its extension, and its file.
    files: HashMap<String, Vec<(String, String)>>,
    /// The name of each folder on the way to a module.
    folders: HashSet<String>,
}

/// What is needed to tell where a Python import leads: the project's modules, the installed packages, and the packages
/// that the user trusts.
pub(super) struct ImportContext<'a> {
    pub modules: &'a PythonModuleIndex,
    /// The top-level names of all installed modules.
    pub installed: &'a BTreeSet<String>,
    /// The packages that, by the user's settings, load none of the project's code by its name.
    pub trusted: &'a [String],
}

/// The Python files and functions that some tests can run. It is built up by following imports and names from the
/// tests.
#[derive(Default)]
pub(super) struct PythonReach {
    /// The files that are imported, and have yet to be read.
    pub unread: BTreeSet<String>,
    /// The files that have been read, each with its outline, and for each of its units whether that is reached.
    files: BTreeMap<String, (Rc<PythonOutline>, Vec<bool>)>,
    /// The names that the reached code mentions.
    names: HashSet<String>,
    /// The names that must exist, even if they are never called.
    needs: HashSet<String>,
    /// The imported names that are folders, which need no file to be packages.
    packages: BTreeSet<String>,
    pub widening: ReachWidening,
    /// Why the reach is as wide as it is, in words for the user. Empty if it is not widened.
    pub cause: String,
    /// Whether an installed pytest plugin was the first thing to widen the reach to the whole project.
    pub is_widened_by_plugin: bool,
}

impl PythonModuleIndex {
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

    /// Returns all of the project's files that importing `module` in the file `from` may load.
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

impl PythonReach {
    /// Queues `file` to be read, with the `__init__.py` of each folder above it. A file that does not exist has no
    /// effect.
    pub fn load(&mut self, file: &str) {
        let packages = folders_above(file).map(|folder| format!("{folder}__init__.py"));
        self.unread.extend(packages.chain([file.to_owned()]).filter(|it| !self.files.contains_key(it)));
    }

    /// Reaches all functions that a test file defines or imports, for a test that is given as the whole file.
    pub fn reach_whole_file(&mut self, file: &str, outline: &PythonOutline) {
        self.names.extend(outline.units.iter().map(|unit| &unit.name).chain(&outline.needs).cloned());
        if outline.needs.iter().any(|name| name == "*") {
            self.widen(ReachWidening { width: ReachWidth::Modules, reads: false }, || format!("{file} imports *"));
        }
    }

    /// Notes that reached code uses `name`, so that every function of that name is reached.
    pub fn mention(&mut self, name: &str) {
        self.names.insert(name.to_owned());
    }

    pub fn mentions(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// Widens the reach to at least `by`. `cause` says why.
    pub fn widen(&mut self, by: ReachWidening, cause: impl FnOnce() -> String) {
        let ReachWidening { width, reads } = self.widening;
        if by.width > width || (by.reads && self.cause.is_empty()) {
            self.cause = cause();
        }
        self.widening = ReachWidening { width: width.max(by.width), reads: reads || by.reads };
    }

    /// Follows an import of `module` in the file `from`. Unless `is_certain`, `module` may be no module's name at all.
    pub fn import(&mut self, import_context: &ImportContext<'_>, module: &str, from: &str, is_certain: bool) {
        let files = import_context.modules.resolve(module, from);
        let top = module.split('.').next().unwrap_or(module);
        let is_unknown =
            is_certain && !top.is_empty() && files.is_empty() && !import_context.modules.folders.contains(top);
        self.packages.extend(
            module.split('.').filter(|it| is_certain && import_context.modules.folders.contains(*it)).map(String::from),
        );
        let foreign = ReachWidening::of_module(module, import_context.trusted);
        // An uncertain name, such as `a.b` from `from a import b` or from a string, widens the reach only if it is
        // known to reach further than its package does.
        let is_foreign = import_context.installed.contains(top)
            && (is_certain || ReachWidening::of_module(top, import_context.trusted).width < foreign.width);
        if is_unknown || is_foreign {
            self.widen(foreign, || format!("{from} imports {module}"));
        }
        for file in files {
            match file.ends_with(".py") {
                true => self.load(file),
                false => self.widen(ReachWidening::PROJECT, || format!("{from} imports {file}")),
            }
        }
    }

    /// Adds a file that was queued as unread, and reaches its top-level code.
    pub fn read(&mut self, import_context: &ImportContext<'_>, file: &str, outline: Rc<PythonOutline>) {
        self.files.insert(file.to_owned(), (outline.clone(), vec![false; outline.units.len()]));
        self.unread.remove(file);
        self.needs.extend(outline.needs.iter().cloned());
        self.enter(import_context, file, &outline.own);
    }

    /// Reaches the functions whose names are mentioned, and then those that they mention, until there are no more.
    pub fn follow_names(&mut self, import_context: &ImportContext<'_>) {
        loop {
            let mut due = Vec::new();
            let is_whole = self.widening.width >= ReachWidth::Modules;
            for (file, (outline, reached)) in &mut self.files {
                for (place, unit) in outline.units.iter().enumerate() {
                    let is_called = is_whole
                        || self.names.contains(&unit.name)
                        || IMPLICITLY_CALLED.split(' ').any(|it| unit.name.starts_with(it));
                    if is_called && !std::mem::replace(&mut reached[place], true) {
                        due.push((file.clone(), outline.clone(), place));
                    }
                }
            }
            if due.is_empty() {
                return;
            }
            due.iter().for_each(|(file, outline, place)| self.enter(import_context, file, &outline.units[*place]));
        }
    }

    /// Takes in the names, the imports and the widening of a unit that is reached.
    fn enter(&mut self, import_context: &ImportContext<'_>, file: &str, unit: &PythonCodeUnit) {
        for (name, is_attribute) in
            unit.names.iter().map(|it| (it, false)).chain(unit.attributes.iter().map(|it| (it, true)))
        {
            self.widen(ReachWidening::of_name(name, is_attribute), || format!("{file} uses {name}"));
        }
        for word in unit.words.iter().filter(|it| ["pytester", "testdir", "__doc__", "__dict__"].contains(&it.as_str()))
        {
            self.widen(ReachWidening::of_name(word, true), || format!("{file} uses {word}"));
        }
        self.names.extend(unit.mentions().cloned());
        unit.imports.iter().for_each(|module| self.import(import_context, module, file, true));
        unit.maybe_imports.iter().for_each(|module| self.import(import_context, module, file, false));
        if self.widening.reads && self.names.contains(".py") {
            self.widen(ReachWidening { width: ReachWidth::Text, reads: true }, || {
                "a string names a Python file".to_owned()
            });
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.files.keys()
    }

    /// Returns the names and hashes of all that is reached, which go into the pass key.
    pub fn parts(&self) -> Vec<&str> {
        let mut parts = Vec::from_iter(self.packages.iter().map(String::as_str));
        for (file, (outline, reached)) in &self.files {
            parts.extend([file.as_str(), &outline.own.hash]);
            parts.extend((self.widening.width >= ReachWidth::Modules).then_some(outline.documents.as_str()));
            for (unit, is_reached) in outline.units.iter().zip(reached) {
                let must_exist = *is_reached || self.needs.contains(&unit.name);
                parts.extend([unit.name.as_str(), &unit.place].into_iter().filter(|_| must_exist));
                parts.extend(is_reached.then_some(unit.hash.as_str()));
            }
        }
        parts
    }
}

impl PythonCodeUnit {
    /// Returns a unit for code that could not be outlined, and so could do anything.
    pub fn unknown(hash: String) -> Self {
        Self { hash, names: vec!["exec".to_owned()], ..Self::default() }
    }

    /// Returns all names, attributes and words that the unit uses.
    pub fn mentions(&self) -> impl Iterator<Item = &String> {
        self.names.iter().chain(&self.attributes).chain(&self.words)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reach_of(test: Value) -> PythonReach {
        let unit = |name: &str, names: &[&str]| json!({ "name": name, "hash": format!("#{name}"), "names": names });
        let project = json!({
            "tests/test_a.py": { "own": { "imports": ["shop.cart"] }, "units": [test], "needs": ["count"] },
            "src/shop/cart.py": { "own": { "maybe_imports": [".tax"] }, "units": [unit("total", &["vat"]), unit("count", &[])] },
            "src/shop/tax.py": { "units": [unit("vat", &[]), unit("duty", &["open"])] },
            "src/tax.py": { "units": [unit("vat", &["eval"])] },
        });
        let mut modules = PythonModuleIndex::default();
        let mut reach = PythonReach::default();
        project.as_object().unwrap().keys().for_each(|file| modules.add(file));
        let import_context =
            ImportContext { modules: &modules, installed: &["json", "logging"].map(String::from).into(), trusted: &[] };
        reach.load("tests/test_a.py");
        reach.mention("test");
        while let Some(file) = reach.unread.pop_first() {
            if let Some(outline) = project.get(&file) {
                reach.read(&import_context, &file, Rc::new(PythonOutline::deserialize(outline).unwrap()));
                reach.follow_names(&import_context);
            }
        }
        reach
    }

    fn bodies(reach: &PythonReach) -> String {
        Vec::from_iter(reach.parts().into_iter().filter(|part| part.starts_with('#'))).concat()
    }

    #[test]
    fn names_are_followed_through_imports_and_a_name_that_is_only_imported_must_only_exist() {
        let reach = reach_of(json!({ "name": "test", "names": ["total"], "imports": ["json"] }));
        assert_eq!((bodies(&reach).as_str(), reach.widening), ("#total#vat", ReachWidening::default()));
        assert!(reach.parts().contains(&"count") && !reach.parts().contains(&"duty"));
    }

    #[test]
    fn what_hides_a_name_widens_the_reach() {
        let reach = reach_of(json!({ "name": "test", "names": ["getattr"] }));
        assert_eq!(bodies(&reach), "#total#count#vat#duty");
        assert_eq!(reach.widening, ReachWidening { width: ReachWidth::Modules, reads: true });
        for (key, module) in [("imports", "django"), ("imports", "subprocess"), ("maybe_imports", "logging.config")] {
            assert_eq!(reach_of(json!({ "name": "test", key: [module] })).widening, ReachWidening::PROJECT, "{module}");
        }
    }
}
