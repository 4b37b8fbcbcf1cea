//! What makes the reach of Python code more than its imports and names say.

/// Each covers all that the ones before it do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Width {
    /// The imported files' own statements, and the functions that are named.
    #[default]
    Names,
    /// The imported files, whole.
    Modules,
    Project,
    /// With its comments.
    Text,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Widening {
    pub width: Width,
    /// Whether it can read files.
    pub reads: bool,
}

/// These only compute, with what they are handed.
const PURE: &str = "__future__ _pytest abc array base64 binascii bisect calendar cmath collections colorsys contextlib \
    contextvars copy csv dataclasses datetime decimal difflib enum errno fnmatch fractions functools graphlib hashlib heapq \
    hmac html ipaddress itertools json keyword logging math numbers operator pprint pytest queue random re reprlib secrets \
    statistics string struct sys textwrap threading time types typing typing_extensions unicodedata unittest urllib.parse \
    uuid warnings weakref zlib zoneinfo";
/// These read files too.
const READING: &str = "argparse asyncio bz2 codecs configparser email filecmp fileinput getpass gettext gzip io locale \
    lzma mimetypes mmap os pathlib platform shlex shutil signal sqlite3 stat tarfile tempfile tomllib wave xml zipfile";
/// These may also look into the objects that they are handed, but load no code by its name.
const PLAIN: &str = "anyio arrow attr attrs bs4 cachetools dateutil faker freezegun httpx hypothesis jsonschema lxml \
    marshmallow mock more_itertools numpy pandas pendulum platformdirs pydantic pytest_asyncio pytest_benchmark pytest_cov \
    pytest_html pytest_metadata pytest_mock pytest_randomly pytest_rerunfailures pytest_socket pytest_sugar pytest_timeout \
    pytest_xdist pytz requests requests_mock responses respx scipy time_machine tomli typeguard yaml";
const LOADING: &str = "logging.config asyncio.subprocess";
const READING_SOURCE: &str = "ast dis doctest inspect linecache pydoc tokenize traceback";

/// Among the built-in names.
const BUILT_IN: [(&str, Width, bool); 2] = [
    ("delattr dir getattr globals hasattr help locals vars", Width::Modules, false),
    ("__builtins__ __import__ compile eval exec", Width::Project, true),
];
/// Among any names, attributes too.
const ANYWHERE: [(&str, Width, bool); 4] = [
    (
        "FileHandler RotatingFileHandler basicConfig exists is_dir is_file open read_bytes read_text rootdir rootpath stat fspath datadir shared_datadir",
        Width::Names,
        true,
    ),
    (
        "__dict__ __doc__ __getattribute__ __globals__ _getframe attrgetter f_globals getfixturevalue methodcaller modules",
        Width::Modules,
        false,
    ),
    (
        "__loader__ __spec__ copytree create_subprocess_exec create_subprocess_shell execl execv execve execvp glob importorskip \
         iterdir listdir popen posix_spawn pytest_plugins pytester read_pickle rglob scandir spawnv syspath_prepend system \
         testdir unsafe_load walk",
        Width::Project,
        true,
    ),
    ("__file__ co_firstlineno f_lineno tb_lineno", Width::Text, true),
];

impl Widening {
    pub const PROJECT: Self = Self { width: Width::Project, reads: true };

    /// Of importing a module that is not the project's. `trusted` are the operator's additions to the plain ones.
    pub fn of_module(module: &str, trusted: &[String]) -> Self {
        let is_below =
            |name: &str| module.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let is_in = |list: &str| list.split_whitespace().any(is_below);
        let (width, reads) = match () {
            () if is_in(READING_SOURCE) => (Width::Text, true),
            () if is_in(LOADING) => (Width::Project, true),
            () if is_in(PURE) => (Width::Names, false),
            () if is_in(READING) => (Width::Names, true),
            () if is_in(PLAIN) || trusted.iter().any(|it| is_below(&it.replace('-', "_"))) => (Width::Modules, true),
            () => (Width::Project, true),
        };
        Self { width, reads }
    }

    pub fn of_name(name: &str, is_attribute: bool) -> Self {
        let mut lists = ANYWHERE.iter().chain(BUILT_IN.iter().filter(|_| !is_attribute));
        let found = lists.find(|(list, ..)| list.contains(name) && list.split_whitespace().any(|it| it == name));
        found.map_or(Self::default(), |&(_, width, reads)| Self { width, reads })
    }
}
