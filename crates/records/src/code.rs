//! Reading the project's code, in a worktree or in a commit, to make anchors and to see whether their code has changed.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use git::{CommitId, Git};
use symbols::{FileOutline, Fingerprint, LineRange, SymbolLookupError, TokenRun};
use sys::{Error, Result, fs};

use crate::anchor::is_within;
use crate::{Anchor, CodeTarget, FilePart};

/// The hash of every anchor to a folder. Only the folder's existence counts, not its content.
const FOLDER_HASH: &str = "folder";
/// The prefix of the hash of an anchor that was imported from a snapshot. Such a hash is of the raw text, with its
/// comments and formatting.
pub(crate) const RAW: &str = "sha256:";

/// A read-only view of the project's source files, in a worktree or in one commit, which anchors are made from and
/// checked against. It caches the files that it reads.
pub struct ProjectCode {
    git: Git,
    /// The commit that is read, or `None` for the worktree.
    commit: Option<CommitId>,
    /// The files that have been read, by path. `None` means that there is no such file.
    sources: RefCell<HashMap<String, Option<Rc<CachedSourceFile>>>>,
    /// The paths of all files.
    files: OnceCell<BTreeSet<String>>,
    /// By a commit's id: the files that exist here and not in that commit.
    newer: RefCell<HashMap<Option<String>, Rc<[String]>>>,
}

/// The content of one of the project's files, with its outline of symbols, which is parsed on first use.
struct CachedSourceFile {
    bytes: Vec<u8>,
    outline: OnceCell<Option<FileOutline>>,
}

/// The result of looking for an anchor's code in the project: it is unchanged, changed or gone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AnchorStatus {
    /// The code is unchanged. The target says where it is now.
    Same(CodeTarget),
    /// The code is at this target, and differs from what the anchor recorded.
    Changed(CodeTarget),
    /// The code cannot be found.
    Vanished,
}

impl ProjectCode {
    /// Returns a view of the worktree in `folder`, with its uncommitted changes.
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

    /// Makes an anchor to the code at `target` as it is now, for a record with this
    /// [`wording_hash`](crate::Record::wording_hash).
    pub fn anchor(&self, target: &CodeTarget, wording_hash: String) -> Result<Anchor> {
        let (at, hash) = self.hash(target)?;
        let commit = self.commit.clone().or_else(|| self.git.head().ok()).map(|commit| commit.short().to_owned());
        Ok(Anchor { at, hash, seen: wording_hash, commit, snapshot: None })
    }

    /// Returns the target with its symbol's full name, and the hash of the code there. Fails if there is no such code.
    pub fn hash(&self, target: &CodeTarget) -> Result<(CodeTarget, String)> {
        let path = &target.path;
        let refuse = |message: String| Error::new(sys::ErrorCode::BadInput, message);
        let whole = || format!("or name the whole file, or lines of it: {path}:10-20");
        let Some(source) = self.source(path)? else {
            if target.part == FilePart::Whole && self.is_folder(path)? {
                return Ok((target.clone(), FOLDER_HASH.to_owned()));
            }
            return Err(refuse(format!("there is no file `{path}`")).hint("give a path in the project"));
        };
        let (part, hash) = match (&target.part, source.outline(path)) {
            (FilePart::Whole, outline) => {
                (FilePart::Whole, outline.map_or_else(|| Fingerprint::of(&source.bytes), |it| it.whole).to_string())
            }
            (_, None) => return Err(refuse(format!("`{path}` is no text of up to 2 MiB")).hint("name the whole file")),
            (FilePart::Symbol(_), _) if !symbols::has_symbols(path) => {
                return Err(refuse(format!(
                    "lyx knows symbols only in {}, and so not in `{path}`",
                    symbols::LANGUAGES
                ))
                .hint(whole()));
            }
            (FilePart::Symbol(name), Some(outline)) => match outline.find(name) {
                Ok(symbol) => (FilePart::Symbol(symbol.name), symbol.fingerprint.to_string()),
                Err(unfound) => return Err(refuse(unfound_symbol_message(path, name, &unfound)).hint(whole())),
            },
            (FilePart::Lines(lines), Some(outline)) => {
                let count = source.bytes.split_inclusive(|byte| *byte == b'\n').count();
                let stretch = outline.token_run(*lines).filter(|_| lines.last as usize <= count);
                let why = || {
                    refuse(format!("`{path}` has {count} lines, and {lines} is no range of code in them")).hint(whole())
                };
                let stretch = stretch.ok_or_else(why)?;
                (FilePart::Lines(outline.lines_of(stretch, lines.first).unwrap_or(*lines)), stretch.to_string())
            }
        };
        Ok((CodeTarget { path: path.clone(), part }, hash))
    }

    /// Returns why a plan's card cannot name `symbol` in `path`, or `None` if it can. In a language that lyx does not
    /// parse, a card may name any symbol.
    pub fn symbol_error(&self, path: &str, symbol: &str) -> Option<String> {
        let target = symbols::has_symbols(path).then(|| CodeTarget::at(path, Some(symbol)))?;
        self.hash(&target).err().map(|error| error.message)
    }

    /// Looks for an anchor's code, and follows it if its file was renamed.
    pub fn find(&self, anchor: &Anchor) -> Result<AnchorStatus> {
        if self.has(&anchor.at.path)? {
            return self.find_in(anchor, &anchor.at.path);
        }
        let ending = Path::new(&anchor.at.path).extension();
        let is_alike = |path: &&String| anchor.hash != FOLDER_HASH && Path::new(path).extension() == ending;
        let mut changed = Vec::new();
        for path in self.newer_than(anchor.commit.as_deref())?.iter().filter(is_alike) {
            match self.find_in(anchor, path)? {
                AnchorStatus::Changed(at)
                    if matches!(at.part, FilePart::Symbol(_))
                        || fs::name_of(path.as_ref()) == fs::name_of(anchor.at.path.as_ref()) =>
                {
                    changed.push(at)
                }
                same @ AnchorStatus::Same(_) => return Ok(same),
                _ => {}
            }
        }
        Ok(<[CodeTarget; 1]>::try_from(changed).map_or(AnchorStatus::Vanished, |[only]| AnchorStatus::Changed(only)))
    }

    /// Looks for an anchor's code in the file `path` only.
    pub(crate) fn find_in(&self, anchor: &Anchor, path: &str) -> Result<AnchorStatus> {
        let at = |part: FilePart| CodeTarget { path: path.to_owned(), part };
        let judged = |part: &FilePart, is_same: bool| {
            if is_same { AnchorStatus::Same(at(part.clone())) } else { AnchorStatus::Changed(at(part.clone())) }
        };
        let part = &anchor.at.part;
        let source = self.source(path)?;
        let Some(source) = source else {
            return Ok(if *part == FilePart::Whole && self.is_folder(path)? {
                judged(part, anchor.hash == FOLDER_HASH)
            } else {
                AnchorStatus::Vanished
            });
        };
        if let Some(raw) = anchor.hash.strip_prefix(RAW) {
            return Ok(judged(part, source.raw_hash(part) == raw));
        }
        Ok(match (part, source.outline(path)) {
            (FilePart::Whole, _) => judged(part, self.hash(&at(FilePart::Whole))?.1 == anchor.hash),
            (_, None) => AnchorStatus::Vanished,
            (FilePart::Lines(lines), Some(outline)) => {
                let found = TokenRun::parse(&anchor.hash).and_then(|stretch| outline.lines_of(stretch, lines.first));
                judged(&FilePart::Lines(found.unwrap_or(*lines)), found.is_some())
            }
            (FilePart::Symbol(name), Some(outline)) => {
                // The symbol may have moved into another class or module of the file.
                let namesakes = outline.names().filter(|other| other.rsplit('.').next() == name.rsplit('.').next());
                let moved = || {
                    namesakes
                        .filter_map(|name| outline.symbol(name))
                        .find(|it| it.fingerprint.to_string() == anchor.hash)
                };
                let typed = || outline.find(name).ok().filter(|_| anchor.hash.is_empty());
                let found = outline.symbol(name).or_else(moved).or_else(typed);
                found.map_or(AnchorStatus::Vanished, |it| {
                    judged(&FilePart::Symbol(it.name), it.fingerprint.to_string() == anchor.hash)
                })
            }
        })
    }

    /// Returns the lines that `target` takes up in its file. Returns `None` for a whole file, and for a symbol that is
    /// not found.
    pub fn lines_of(&self, target: &CodeTarget) -> Result<Option<LineRange>> {
        Ok(match &target.part {
            FilePart::Whole => None,
            FilePart::Lines(lines) => Some(*lines),
            FilePart::Symbol(name) => {
                self.source(&target.path)?.and_then(|it| Some(it.outline(&target.path)?.find(name).ok()?.lines))
            }
        })
    }

    /// Returns the hash of the raw text at `target`, as a snapshot stores it, or `None` if there is no such file.
    pub(crate) fn raw_hash(&self, target: &CodeTarget) -> Result<Option<String>> {
        let part = self.lines_of(target)?.map_or(FilePart::Whole, FilePart::Lines);
        Ok(self.source(&target.path)?.map(|source| source.raw_hash(&part)))
    }

    /// Returns the innermost symbols of `path` that are new or changed since `old`, or the whole file if it has changed
    /// only elsewhere.
    pub fn changes_since(&self, old: &Self, path: &str) -> Result<Vec<CodeTarget>> {
        let Some(now) = self.text_source(path)? else { return Ok(Vec::new()) };
        let before = old.text_source(path)?;
        let empty = FileOutline::default();
        let before = before.as_ref().and_then(|source| source.outline(path)).unwrap_or(&empty);
        let Some(now) = now.outline(path).filter(|now| now.whole != before.whole) else { return Ok(Vec::new()) };
        let symbols = now
            .changed_since(before)
            .into_iter()
            .map(|name| CodeTarget { path: path.to_owned(), part: FilePart::Symbol(name) });
        Ok(Some(symbols.collect()).filter(|all: &Vec<_>| !all.is_empty()).unwrap_or(vec![CodeTarget::whole(path)]))
    }

    /// Returns whether there is a file or a folder at `path`.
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

    /// Like [`ProjectCode::source`], but returns `None` for a commit's file that is large or no text, without reading
    /// it.
    fn text_source(&self, path: &str) -> Result<Option<Rc<CachedSourceFile>>> {
        let Some(commit) = &self.commit else { return self.source(path) };
        let text = self.git.texts_in(commit, &[path.as_ref()])?.pop().flatten();
        Ok(text.map(|text| Rc::new(CachedSourceFile { bytes: text.into_bytes(), outline: OnceCell::new() })))
    }

    /// Reads the file `path`, or takes it from the cache. Returns `None` if there is no such file.
    fn source(&self, path: &str) -> Result<Option<Rc<CachedSourceFile>>> {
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
        let source = bytes.map(|bytes| Rc::new(CachedSourceFile { bytes, outline: OnceCell::new() }));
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

    /// Returns the files that exist here and not in `commit`, or all files if that commit is not known here.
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

impl CachedSourceFile {
    /// Returns the file's outline, or `None` unless the file is text within the size limit.
    fn outline(&self, path: &str) -> Option<&FileOutline> {
        let text = || (self.bytes.len() as u64 <= fs::TEXT_LIMIT).then(|| sys::text::decode(&self.bytes)).flatten();
        self.outline.get_or_init(|| text().map(|text| FileOutline::of(path, &text))).as_ref()
    }

    /// Returns the SHA-256 of the lines that `part` names, or else of the whole text, with Unix line ends.
    fn raw_hash(&self, part: &FilePart) -> String {
        // Snapshots and anchors store this hash, also of a file with a byte-order mark or with bad bytes. Any other
        // decoding would make those anchors drift.
        let text = String::from_utf8_lossy(&self.bytes).replace("\r\n", "\n");
        let FilePart::Lines(LineRange { first, last }) = part else { return sys::text::sha256(text) };
        sys::text::sha256(text.lines().take(*last as usize).skip(*first as usize - 1).collect::<Vec<_>>().join("\n"))
    }
}

fn names(paths: Vec<PathBuf>) -> BTreeSet<String> {
    paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// Returns the message for a symbol that is missing or ambiguous, with the names that may have been meant.
fn unfound_symbol_message(path: &str, name: &str, unfound: &SymbolLookupError) -> String {
    match unfound {
        SymbolLookupError::Ambiguous(names) => {
            format!("`{path}` has several symbols `{name}`; name one of: {}", names.join(", "))
        }
        SymbolLookupError::Absent(names) if names.is_empty() => {
            format!("`{path}` has no symbol `{name}`, nor any other")
        }
        SymbolLookupError::Absent(names) => {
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
