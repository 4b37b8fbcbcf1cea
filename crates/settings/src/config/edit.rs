//! Showing and changing a module's settings. Both work while its files are broken.

use std::path::PathBuf;

use fabric::Hub;
use formats::did_you_mean;
use formats::yaml::{self, Value};
use serde::Serialize;
use strum::VariantArray;
use sys::{Error, ErrorCode, Result, fs};

use crate::config::source::{File, Source, Values};
use crate::config::{Module, Scope, VERSION};

#[derive(Debug, Serialize)]
pub struct Description {
    pub path: Option<PathBuf>,
    /// This machine's file, if there is one.
    pub local_path: Option<PathBuf>,
    /// The user's file for all hubs, if there is one.
    pub user_path: Option<PathBuf>,
    pub settings: Vec<Setting>,
    /// What keeps a run from using it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Error>,
}

/// One key's value, for showing.
#[derive(Debug, Serialize)]
pub struct Setting {
    pub key: String,
    pub value: String,
    pub is_default: bool,
    pub source: Scope,
    pub about: &'static str,
}

impl Module {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|module| yaml::same_word(&module.to_string(), name)).ok_or_else(|| {
            let remedy = did_you_mean(name, Self::ALL.iter().map(Self::to_string));
            Error::new(ErrorCode::BadConfig, format!("there is no config module `{name}`; {remedy}")).hint("lyx config")
        })
    }

    pub fn file(self, hub: &Hub, scope: Scope) -> PathBuf {
        if scope == Scope::Local { hub.local_folder() } else { hub.board_folder() }.join(self.path())
    }

    pub fn check(self, hub: Option<&Hub>) -> Result<()> {
        Source::read(hub, self)?.check()
    }

    /// Fails with the faults of every module.
    pub fn check_all(hub: Option<&Hub>) -> Result<()> {
        let join = |all: Error, more: Error| Error {
            message: format!("{all}\n{more}"),
            hints: [all.hints, more.hints].concat(),
            code: all.code,
        };
        Self::ALL.iter().filter_map(|module| module.check(hub).err()).reduce(join).map_or(Ok(()), Err)
    }

    pub fn settings(self, hub: Option<&Hub>) -> Result<Vec<Setting>> {
        let Description { settings, fault, .. } = self.describe(hub);
        fault.map_or(Ok(settings), Err)
    }

    /// A file that cannot be read at all is passed over, and named in the fault.
    pub fn describe(self, hub: Option<&Hub>) -> Description {
        let setting = |values: &Values<'_>, key: &str| Setting {
            key: key.to_owned(),
            value: values.read(key, Value::shown).unwrap_or_default(),
            is_default: values.scope_of(key) == Scope::Default,
            source: values.scope_of(key),
            about: self.keys().iter().find(|known| known.name == key).map_or("", |known| known.about),
        };
        let settings_in = |files: Vec<File>| {
            let all = |values: &Values<'_>| Some(values.keys.iter().map(|key| setting(values, key)).collect());
            Source { module: self, files }.parse_as_it_is(all).ok()?.0
        };
        let files = self.scopes().iter().filter_map(|scope| File::read(hub, self, *scope).ok()?);
        Description {
            path: hub.map(|hub| self.file(hub, Scope::Board)),
            local_path: hub.map(|hub| self.file(hub, Scope::Local)).filter(|path| path.exists()),
            user_path: self.place_of(hub, Scope::User).filter(|path| path.exists()),
            settings: settings_in(files.filter(|it| settings_in(vec![it.clone()]).is_some()).collect())
                .unwrap_or_default(),
            fault: self.check(hub).err(),
        }
    }

    /// Sets all of `assignments` or none, adopting the checkout if need be. Comments are kept.
    pub fn set_in(
        self,
        scope: Option<Scope>,
        adopt: impl FnOnce() -> Result<Hub>,
        assignments: &[(String, String)],
    ) -> Result<Hub> {
        scope.map(|scope| self.require_scope(scope)).transpose()?;
        self.check_alone(assignments)?;
        let hub = adopt()?;
        let mut board = hub.board().open()?;
        let found =
            |&scope| Ok(File::read(Some(&hub), self, scope)?.unwrap_or(self.blank(scope, self.file(&hub, scope))));
        let scopes = self.scopes().iter().filter(|scope| **scope != Scope::User);
        let before = Source { module: self, files: scopes.map(found).collect::<Result<_>>()? };
        let mut after = before.clone();
        for (name, value) in assignments {
            let key = self.key_named(name)?;
            match scope {
                None if value.is_empty() => after.unset(key)?,
                _ => after.set(scope.unwrap_or(self.home_of(key)), key, value)?,
            }
        }
        for (_, file) in before.files.iter().zip(&after.files).filter(|(old, new)| old.text != new.text) {
            match file.scope {
                Scope::Local => fs::write(&file.path, &file.text)?,
                _ => board.write(&self.path(), file.text.as_str(), &format!("Set {self} config"))?,
            }
        }
        drop(board);
        for (name, _) in assignments.iter().filter(|(_, value)| !value.is_empty()) {
            let key = self.key_named(name)?;
            if scope.unwrap_or(self.home_of(key)) == Scope::Board && after.scope_of(key)? == Scope::Local {
                log::warn!(
                    "on this machine `{key}` has a value of its own; to drop that: lyx config {self} --local --set {key}="
                );
            }
        }
        super::share(&hub).map(|()| hub)
    }

    /// Sets all of `assignments` or none in the user's own file. `hub` is only looked at, for values that override them.
    pub fn set_for_the_user(self, hub: Option<&Hub>, assignments: &[(String, String)]) -> Result<()> {
        self.check_alone(assignments)?;
        let blank = self.blank(Scope::User, self.require_place(None, Scope::User)?);
        let mut source = Source { module: self, files: vec![File::read(None, self, Scope::User)?.unwrap_or(blank)] };
        assignments.iter().try_for_each(|(name, value)| source.set(Scope::User, self.key_named(name)?, value))?;
        // People keep such files in a repository of their own, and link to them.
        let write = |file: &File| fs::write(&file.path.canonicalize().unwrap_or(file.path.clone()), &file.text);
        source.files.iter().try_for_each(write)?;
        for (name, _) in assignments.iter().filter(|(_, value)| !value.is_empty()) {
            let key = self.key_named(name)?;
            if Source::read(hub, self).and_then(|all| all.scope_of(key)).is_ok_and(|scope| scope != Scope::User) {
                log::warn!("this hub has its own value of `{key}`; to drop that: lyx config {self} --set {key}=");
            }
        }
        Ok(())
    }

    /// So that a wrong value is not blamed on a file, and makes no hub.
    fn check_alone(self, assignments: &[(String, String)]) -> Result<()> {
        let mut alone = Source { module: self, files: vec![self.blank(Scope::Board, "--set".into())] };
        assignments.iter().try_for_each(|(name, value)| alone.set(Scope::Board, self.key_named(name)?, value))?;
        alone.check().map_err(|error| without_places(&error).hint(format!("lyx config {self}")))
    }

    /// The file to open in an editor, which is made if it is missing.
    pub fn file_to_edit(self, hub: Option<&Hub>, scope: Scope) -> Result<PathBuf> {
        self.require_scope(scope)?;
        let File { path, text, .. } = self.blank(scope, self.require_place(hub, scope)?);
        if fs::occupied(&path) { Ok(path) } else { fs::write(&path, text).map(|()| path) }
    }

    fn require_place(self, hub: Option<&Hub>, scope: Scope) -> Result<PathBuf> {
        self.place_of(hub, scope).ok_or_else(|| {
            Error::new(ErrorCode::BadConfig, "there is no folder for your own settings")
                .hint("set HOME or XDG_CONFIG_HOME")
        })
    }

    fn require_scope(self, scope: Scope) -> Result<()> {
        if self.scopes().contains(&scope) {
            return Ok(());
        }
        let message = format!("`{self}` holds for everyone, so it has no values for one machine");
        Err(Error::new(ErrorCode::BadConfig, message).hint("leave out --local"))
    }

    fn blank(self, scope: Scope, path: PathBuf) -> File {
        let text = match scope {
            Scope::Local => format!(
                "# yaml-language-server: $schema=../../_board/schemas/{self}.json\n# For this machine alone, over the board's.\nversion: {VERSION}\n"
            ),
            Scope::User => {
                format!("# For all of your hubs. A hub's own settings override these.\nversion: {VERSION}\n")
            }
            Scope::Board | Scope::Default => self.template(),
        };
        File { scope, path, text }
    }

    fn home_of(self, key: &str) -> Scope {
        if self.keys().iter().any(|known| known.name == key && known.is_local) { Scope::Local } else { Scope::Board }
    }

    fn key_named(self, name: &str) -> Result<&str> {
        let keys = self.keys().iter().map(|key| key.name);
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:@".contains(letter);
        let is_word = name.starts_with(char::is_alphabetic) && name.chars().all(is_plain) && !name.ends_with(':');
        let added = Some(name).filter(|name| self.is_open() && is_word && *name != "version");
        keys.clone().find(|key| yaml::same_word(key, name)).or(added).ok_or_else(|| {
            let message = match self.is_open() {
                true => format!("`{name}` cannot be a key; use one word that begins with a letter"),
                false => format!("the module `{self}` has no key `{name}`; {}", did_you_mean(name, keys)),
            };
            Error::new(ErrorCode::BadConfig, message).hint(format!("lyx config {self}"))
        })
    }
}

impl Source {
    fn set(&mut self, scope: Scope, key: &str, value: &str) -> Result<()> {
        let Some(index) = self.files.iter().position(|file| file.scope == scope) else { return Ok(()) };
        let File { path, text, .. } = &self.files[index];
        self.files[index].text = yaml::set(&path.to_string_lossy(), text, key, value).map_err(|it| self.broken(it))?;
        self.parse_as_it_is(|_| Some(())).map(drop)
    }

    fn unset(&mut self, key: &str) -> Result<()> {
        while let scope @ (Scope::Local | Scope::Board) = self.scope_of(key)? {
            self.set(scope, key, "")?;
        }
        Ok(())
    }

    fn scope_of(&self, key: &str) -> Result<Scope> {
        Ok(self.parse_as_it_is(|values| Some(values.scope_of(key)))?.0.unwrap_or(Scope::Default))
    }
}

fn without_places(error: &Error) -> Error {
    let lines = error.message.lines().map(|line| line.split_once(": ").map_or(line, |(_, message)| message));
    Error::new(error.code, lines.collect::<Vec<_>>().join("\n"))
}
