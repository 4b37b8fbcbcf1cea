//! The project's code, in a worktree or in a commit, as anchors see it.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use git::{CommitId, Git};
use symbols::{Fingerprint, Lines, Outline, Stretch, Unfound};
use sys::{Error, Result, fs};

use crate::anchor::is_within;
use crate::{Anchor, Part, Target};

/// The hash of a folder's anchor. Only its being there counts.
const FOLDER: &str = "folder";
/// Begins the hash of an anchor from a snapshot, which is of the text as it stands.
pub(crate) const RAW: &str = "sha256:";

/// It reads each file once.
pub struct Code {
    git: Git,
    commit: Option<CommitId>,
    sources: RefCell<HashMap<String, Option<Rc<Source>>>>,
    files: OnceCell<BTreeSet<String>>,
    /// The files that are here and not in a commit.
    newer: RefCell<HashMap<Option<String>, Rc<[String]>>>,
}

struct Source {
    bytes: Vec<u8>,
    outline: OnceCell<Option<Outline>>,
}

/// What has become of an anchor's code.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Found {
    /// It is as it was, and now stands there.
    Same(Target),
    Changed(Target),
    Vanished,
}

impl Code {
    /// With whatever is uncommitted.
    pub fn in_worktree(folder: &Path) -> Self {
        Self {
            git: Git::at(folder),
            commit: Default::default(),
            sources: Default::default(),
            files: Default::default(),
            newer: Default::default(),
        }
    }

    pub fn in_commit(git: &Git, commit: &CommitId) -> Self {
        Self { commit: Some(commit.clone()), ..Self::in_worktree(git.folder()) }
    }

    /// An anchor to the code as it is, for a record with these `words`.
    pub fn anchor(&self, target: &Target, words: String) -> Result<Anchor> {
        let (at, hash) = self.hash(target)?;
        let commit = self.commit.clone().or_else(|| self.git.head().ok()).map(|commit| commit.short().to_owned());
        Ok(Anchor { at, hash, seen: words, commit, snapshot: None })
    }

    /// The target with its symbol's whole name, and the hash of what is there.
    pub fn hash(&self, target: &Target) -> Result<(Target, String)> {
        let path = &target.path;
        let refuse = |message: String| Error::new(sys::Code::BadInput, message);
        let whole = || format!("or name the whole file, or lines of it: {path}:10-20");
        let Some(source) = self.source(path)? else {
            if target.part == Part::Whole && self.is_folder(path)? {
                return Ok((target.clone(), FOLDER.to_owned()));
            }
            return Err(refuse(format!("there is no file `{path}`")).hint("give a path in the project"));
        };
        let (part, hash) = match (&target.part, source.outline(path)) {
            (Part::Whole, outline) => {
                (Part::Whole, outline.map_or_else(|| Fingerprint::of(&source.bytes), |it| it.whole).to_string())
            }
            (_, None) => return Err(refuse(format!("`{path}` is no text of up to 2 MiB")).hint("name the whole file")),
            (Part::Symbol(_), _) if !symbols::has_symbols(path) => {
                return Err(refuse(format!(
                    "lyx knows symbols only in {}, and so not in `{path}`",
                    symbols::LANGUAGES
                ))
                .hint(whole()));
            }
            (Part::Symbol(name), Some(outline)) => match outline.find(name) {
                Ok(symbol) => (Part::Symbol(symbol.name), symbol.fingerprint.to_string()),
                Err(unfound) => return Err(refuse(complaint(path, name, &unfound)).hint(whole())),
            },
            (Part::Lines(lines), Some(outline)) => {
                let count = source.bytes.split_inclusive(|byte| *byte == b'\n').count();
                let stretch = outline.stretch(*lines).filter(|_| lines.last as usize <= count);
                let why = || {
                    refuse(format!("`{path}` has {count} lines, and {lines} is no range of code in them")).hint(whole())
                };
                let stretch = stretch.ok_or_else(why)?;
                (Part::Lines(outline.lines_of(stretch, lines.first).unwrap_or(*lines)), stretch.to_string())
            }
        };
        Ok((Target { path: path.clone(), part }, hash))
    }

    /// Why a card cannot name this symbol. In a language that lyx does not know, it may name any.
    pub fn complaint_about(&self, path: &str, symbol: &str) -> Option<String> {
        let target = symbols::has_symbols(path).then(|| Target::at(path, Some(symbol)))?;
        self.hash(&target).err().map(|error| error.message)
    }

    /// Follows it through a rename of its file.
    pub fn find(&self, anchor: &Anchor) -> Result<Found> {
        if self.has(&anchor.at.path)? {
            return self.find_in(anchor, &anchor.at.path);
        }
        let ending = Path::new(&anchor.at.path).extension();
        let is_alike = |path: &&String| anchor.hash != FOLDER && Path::new(path).extension() == ending;
        let mut changed = Vec::new();
        for path in self.newer_than(anchor.commit.as_deref())?.iter().filter(is_alike) {
            match self.find_in(anchor, path)? {
                Found::Changed(at)
                    if matches!(at.part, Part::Symbol(_))
                        || fs::name_of(path.as_ref()) == fs::name_of(anchor.at.path.as_ref()) =>
                {
                    changed.push(at)
                }
                same @ Found::Same(_) => return Ok(same),
                _ => {}
            }
        }
        Ok(<[Target; 1]>::try_from(changed).map_or(Found::Vanished, |[only]| Found::Changed(only)))
    }

    /// Looks for it in the file `path`.
    pub(crate) fn find_in(&self, anchor: &Anchor, path: &str) -> Result<Found> {
        let at = |part: Part| Target { path: path.to_owned(), part };
        let judged = |part: &Part, is_same: bool| {
            if is_same { Found::Same(at(part.clone())) } else { Found::Changed(at(part.clone())) }
        };
        let part = &anchor.at.part;
        let source = self.source(path)?;
        let Some(source) = source else {
            return Ok(if *part == Part::Whole && self.is_folder(path)? {
                judged(part, anchor.hash == FOLDER)
            } else {
                Found::Vanished
            });
        };
        if let Some(raw) = anchor.hash.strip_prefix(RAW) {
            return Ok(judged(part, source.raw_hash(part) == raw));
        }
        Ok(match (part, source.outline(path)) {
            (Part::Whole, _) => judged(part, self.hash(&at(Part::Whole))?.1 == anchor.hash),
            (_, None) => Found::Vanished,
            (Part::Lines(lines), Some(outline)) => {
                let found = Stretch::parse(&anchor.hash).and_then(|stretch| outline.lines_of(stretch, lines.first));
                judged(&Part::Lines(found.unwrap_or(*lines)), found.is_some())
            }
            (Part::Symbol(name), Some(outline)) => {
                // It may have moved into another class or module of the file.
                let namesakes = outline.names().filter(|other| other.rsplit('.').next() == name.rsplit('.').next());
                let moved = || {
                    namesakes
                        .filter_map(|name| outline.symbol(name))
                        .find(|it| it.fingerprint.to_string() == anchor.hash)
                };
                let typed = || outline.find(name).ok().filter(|_| anchor.hash.is_empty());
                let found = outline.symbol(name).or_else(moved).or_else(typed);
                found.map_or(Found::Vanished, |it| {
                    judged(&Part::Symbol(it.name), it.fingerprint.to_string() == anchor.hash)
                })
            }
        })
    }

    /// The lines that it has in its file; `None` for all of it.
    pub fn lines_of(&self, target: &Target) -> Result<Option<Lines>> {
        Ok(match &target.part {
            Part::Whole => None,
            Part::Lines(lines) => Some(*lines),
            Part::Symbol(name) => {
                self.source(&target.path)?.and_then(|it| Some(it.outline(&target.path)?.find(name).ok()?.lines))
            }
        })
    }

    pub(crate) fn raw_hash(&self, target: &Target) -> Result<Option<String>> {
        let part = self.lines_of(target)?.map_or(Part::Whole, Part::Lines);
        Ok(self.source(&target.path)?.map(|source| source.raw_hash(&part)))
    }

    /// The innermost symbols of `path` that are new or changed since `old`; the whole file if it has changed elsewhere.
    pub fn changes_since(&self, old: &Self, path: &str) -> Result<Vec<Target>> {
        let Some(now) = self.text_source(path)? else { return Ok(Vec::new()) };
        let before = old.text_source(path)?;
        let empty = Outline::default();
        let before = before.as_ref().and_then(|source| source.outline(path)).unwrap_or(&empty);
        let Some(now) = now.outline(path).filter(|now| now.whole != before.whole) else { return Ok(Vec::new()) };
        let symbols = now
            .changed_since(before)
            .into_iter()
            .map(|name| Target { path: path.to_owned(), part: Part::Symbol(name) });
        Ok(Some(symbols.collect()).filter(|all: &Vec<_>| !all.is_empty()).unwrap_or(vec![Target::whole(path)]))
    }

    pub(crate) fn has(&self, path: &str) -> Result<bool> {
        if self.commit.is_none() {
            return Ok(self.git.folder().join(path).exists());
        }
        Ok(self.files()?.contains(path) || self.is_folder(path)?)
    }

    fn is_folder(&self, path: &str) -> Result<bool> {
        if self.commit.is_none() {
            return Ok(self.git.folder().join(path).is_dir());
        }
        Ok(self.files()?.range(format!("{path}/")..).next().is_some_and(|file| is_within(file, path)))
    }

    /// As [`Code::source`], but a commit's file that is large or no text is not read.
    fn text_source(&self, path: &str) -> Result<Option<Rc<Source>>> {
        let Some(commit) = &self.commit else { return self.source(path) };
        let text = self.git.texts_in(commit, &[path.as_ref()])?.pop().flatten();
        Ok(text.map(|text| Rc::new(Source { bytes: text.into_bytes(), outline: OnceCell::new() })))
    }

    fn source(&self, path: &str) -> Result<Option<Rc<Source>>> {
        if let Some(known) = self.sources.borrow().get(path) {
            return Ok(known.clone());
        }
        let file = self.git.folder().join(path);
        let bytes = match &self.commit {
            None if file.is_file() => fs::read(&file)?,
            Some(commit) if self.files()?.contains(path) => {
                match self.git.texts_in(commit, &[path.as_ref()])?.pop().flatten() {
                    Some(text) => Some(text.into_bytes()),
                    None => self.git.content_in(commit, path.as_ref())?,
                }
            }
            _ => None,
        };
        let source = bytes.map(|bytes| Rc::new(Source { bytes, outline: OnceCell::new() }));
        self.sources.borrow_mut().insert(path.to_owned(), source.clone());
        Ok(source)
    }

    fn files(&self) -> Result<&BTreeSet<String>> {
        if let Some(files) = self.files.get() {
            return Ok(files);
        }
        let paths =
            self.commit.as_ref().map_or_else(|| self.git.worktree_files(), |commit| self.git.files_in(commit))?;
        Ok(self.files.get_or_init(|| names(paths)))
    }

    /// All files, if the commit is not known here.
    fn newer_than(&self, commit: Option<&str>) -> Result<Rc<[String]>> {
        let key = commit.filter(|id| id.bytes().all(|digit| digit.is_ascii_hexdigit())).map(String::from);
        if let Some(known) = self.newer.borrow().get(&key) {
            return Ok(known.clone());
        }
        let commit = key.as_deref().map(|id| self.git.resolve(id)).transpose()?.flatten();
        let old = names(commit.map(|commit| self.git.files_in(&commit)).transpose()?.unwrap_or_default());
        let newer: Rc<[String]> = self.files()?.difference(&old).cloned().collect();
        self.newer.borrow_mut().insert(key, newer.clone());
        Ok(newer)
    }
}

impl Source {
    /// `None` unless it is text of a size to read.
    fn outline(&self, path: &str) -> Option<&Outline> {
        let text = || (self.bytes.len() as u64 <= fs::TEXT_LIMIT).then(|| sys::text::decode(&self.bytes)).flatten();
        self.outline.get_or_init(|| text().map(|text| Outline::of(path, &text))).as_ref()
    }

    fn raw_hash(&self, part: &Part) -> String {
        let text = String::from_utf8_lossy(&self.bytes).replace("\r\n", "\n");
        let Part::Lines(Lines { first, last }) = part else { return sys::text::sha256(text) };
        sys::text::sha256(text.lines().take(*last as usize).skip(*first as usize - 1).collect::<Vec<_>>().join("\n"))
    }
}

fn names(paths: Vec<PathBuf>) -> BTreeSet<String> {
    paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

fn complaint(path: &str, name: &str, unfound: &Unfound) -> String {
    match unfound {
        Unfound::Ambiguous(names) => {
            format!("`{path}` has several symbols `{name}`; name one of: {}", names.join(", "))
        }
        Unfound::Absent(names) if names.is_empty() => format!("`{path}` has no symbol `{name}`, nor any other"),
        Unfound::Absent(names) => {
            let parts = name.split('.').count();
            let ends = names
                .iter()
                .map(|it| Vec::from_iter(it.split('.').skip(it.split('.').count().saturating_sub(parts))).join("."));
            format!(
                "`{path}` has no symbol `{name}`; {}",
                sys::text::shorten(&formats::did_you_mean(name, BTreeSet::from_iter(ends)), 300)
            )
        }
    }
}
