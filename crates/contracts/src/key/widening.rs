//! The modules and names that let Python code reach more than its imports and names say, such as `subprocess` or
//! `getattr`.

/// How much of a project's Python code a test may depend on, and so how much its pass key must cover. Each level covers
/// all that the ones before it do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ReachWidth {
    /// The imported files' top-level statements, and the functions that are named.
    #[default]
    Names,
    /// The imported files, whole.
    Modules,
    /// All Python files of the project, without their comments.
    Project,
    /// All Python files of the project, with their comments.
    Text,
}

/// How far a pass key must be widened because Python code uses something whose effect cannot be followed, such as
/// `getattr`, `open` or `subprocess`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct ReachWidening {
    pub width: ReachWidth,
    /// Whether the code can read files, so that all data files count.
    pub reads: bool,
}

/// The modules that only compute, with what they are handed.
const PURE: &str = "__future__ _pytest abc array base64 binascii bisect calendar cmath collections colorsys contextlib \
    contextvars copy csv dataclasses datetime decimal difflib enum errno fnmatch fractions functools graphlib hashlib heapq \
    hmac html ipaddress itertools json keyword logging math numbers operator pprint pytest queue random re reprlib secrets \
    statistics string struct sys textwrap threading time types typing typing_extensions unicodedata unittest urllib.parse \
    uuid warnings weakref zlib zoneinfo";
/// The modules that also read files.
const READING: &str = "argparse asyncio bz2 codecs configparser email filecmp fileinput getpass gettext gzip io locale \
    lzma mimetypes mmap os pathlib platform shlex shutil signal sqlite3 stat tarfile tempfile tomllib wave xml zipfile";
/// The packages that may also look into the objects that they are handed, but load no code by its name.
const PLAIN: &str = "anyio arrow attr attrs bs4 cachetools dateutil faker freezegun httpx hypothesis jsonschema lxml \
    marshmallow mock more_itertools numpy pandas pendulum platformdirs pydantic pytest_asyncio pytest_benchmark pytest_cov \
    pytest_html pytest_metadata pytest_mock pytest_randomly pytest_rerunfailures pytest_socket pytest_sugar pytest_timeout \
    pytest_xdist pytz requests requests_mock responses respx scipy time_machine tomli typeguard yaml";
/// The submodules of the modules above that can load or run any code.
const LOADING: &str = "logging.config asyncio.subprocess";
/// The modules that read source code as text.
const READING_SOURCE: &str = "ast dis doctest inspect linecache pydoc tokenize traceback";

/// The built-in names that widen the reach, unless they are attributes. Each list comes with its width, and whether its
/// names can read files.
const BUILT_IN: [(&str, ReachWidth, bool); 2] = [
    ("delattr dir getattr globals hasattr help locals vars", ReachWidth::Modules, false),
    ("__builtins__ __import__ compile eval exec", ReachWidth::Project, true),
];
/// The names that widen the reach even as attributes, in the same form as [`BUILT_IN`].
const ANYWHERE: [(&str, ReachWidth, bool); 4] = [
    (
        "FileHandler RotatingFileHandler basicConfig exists is_dir is_file open read_bytes read_text rootdir rootpath stat fspath datadir shared_datadir",
        ReachWidth::Names,
        true,
    ),
    (
        "__dict__ __doc__ __getattribute__ __globals__ _getframe attrgetter f_globals getfixturevalue methodcaller modules",
        ReachWidth::Modules,
        false,
    ),
    (
        "__loader__ __spec__ copytree create_subprocess_exec create_subprocess_shell execl execv execve execvp glob importorskip \
         iterdir listdir popen posix_spawn pytest_plugins pytester read_pickle rglob scandir spawnv syspath_prepend system \
         testdir unsafe_load walk",
        ReachWidth::Project,
        true,
    ),
    ("__file__ co_firstlineno f_lineno tb_lineno", ReachWidth::Text, true),
];

impl ReachWidening {
    /// The widening to the whole project, with its data.
    pub const PROJECT: Self = Self { width: ReachWidth::Project, reads: true };

    /// Returns the widening for importing a module that is not the project's. `trusted` are the packages that the user
    /// has added to [`PLAIN`].
    pub fn of_module(module: &str, trusted: &[String]) -> Self {
        let is_below =
            |name: &str| module.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let is_in = |list: &str| list.split_whitespace().any(is_below);
        let (width, reads) = match () {
            () if is_in(READING_SOURCE) => (ReachWidth::Text, true),
            () if is_in(LOADING) => (ReachWidth::Project, true),
            () if is_in(PURE) => (ReachWidth::Names, false),
            () if is_in(READING) => (ReachWidth::Names, true),
            () if is_in(PLAIN) || trusted.iter().any(|it| is_below(&it.replace('-', "_"))) => {
                (ReachWidth::Modules, true)
            }
            () => (ReachWidth::Project, true),
        };
        Self { width, reads }
    }

    /// Returns the widening for using `name`, which for most names is none.
    pub fn of_name(name: &str, is_attribute: bool) -> Self {
        let mut lists = ANYWHERE.iter().chain(BUILT_IN.iter().filter(|_| !is_attribute));
        let found = lists.find(|(list, ..)| list.contains(name) && list.split_whitespace().any(|it| it == name));
        found.map_or(Self::default(), |&(_, width, reads)| Self { width, reads })
    }
}
