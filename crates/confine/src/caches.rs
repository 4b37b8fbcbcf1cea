//! The package caches that a sandbox lets every program write.

use std::path::{Path, PathBuf};

use sys::{Machine, fs};

/// A description of where one package manager keeps its caches outside `$XDG_CACHE_HOME`, and of how to tell that a
/// project uses that package manager.
struct PackageManagerCaches {
    /// The package manager's programs, as a command line names them.
    programs: &'static [&'static str],
    /// The files by which a project shows that it uses this package manager.
    manifests: &'static [&'static str],
    /// The variable that moves the package manager's folder, and that folder's usual path from the home folder.
    folder: (&'static str, &'static str),
    /// The caches inside `folder`. The rest of the folder may hold programs, settings and logins.
    caches: &'static [&'static str],
}

const GRADLE: &[&str] = &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
const MANAGERS: &[PackageManagerCaches] = &[
    PackageManagerCaches {
        programs: &["npm", "npx"],
        manifests: &["package.json"],
        folder: ("npm_config_cache", ".npm"),
        caches: &[""],
    },
    PackageManagerCaches {
        programs: &["pnpm"],
        manifests: &["pnpm-lock.yaml", "pnpm-workspace.yaml"],
        folder: PNPM,
        caches: &["store", ".tools"],
    },
    PackageManagerCaches {
        programs: &["yarn"],
        manifests: &["yarn.lock"],
        folder: ("YARN_GLOBAL_FOLDER", ".yarn/berry"),
        caches: &[""],
    },
    PackageManagerCaches {
        programs: &["bun"],
        manifests: &["bun.lock", "bun.lockb"],
        folder: ("BUN_INSTALL", ".bun"),
        caches: &["install/cache"],
    },
    PackageManagerCaches {
        programs: &["cargo"],
        manifests: &["Cargo.toml"],
        folder: CARGO,
        caches: &["registry", "git"],
    },
    PackageManagerCaches { programs: &["go"], manifests: &["go.mod"], folder: ("GOPATH", "go"), caches: &["pkg"] },
    PackageManagerCaches {
        programs: &["mvn", "mvnw"],
        manifests: &["pom.xml"],
        folder: ("MAVEN_USER_HOME", ".m2"),
        caches: &["repository", "wrapper"],
    },
    PackageManagerCaches {
        programs: &["gradle", "gradlew"],
        manifests: GRADLE,
        folder: ("GRADLE_USER_HOME", ".gradle"),
        caches: &[
            ".tmp",
            "caches",
            "daemon",
            "jdks",
            "kotlin-profile",
            "native",
            "notifications",
            "workers",
            "wrapper",
        ],
    },
    PackageManagerCaches {
        programs: &["bundle"],
        manifests: &["Gemfile"],
        folder: ("BUNDLE_USER_HOME", ".bundle"),
        caches: &["cache"],
    },
    PackageManagerCaches {
        programs: &["dotnet"],
        manifests: &[],
        folder: ("NUGET_PACKAGES", ".nuget/packages"),
        caches: &[""],
    },
    PackageManagerCaches {
        programs: &["dotnet"],
        manifests: &[],
        folder: ("NUGET_HTTP_CACHE_PATH", ".local/share/NuGet"),
        caches: &[""],
    },
    PackageManagerCaches {
        programs: &["sbt"],
        manifests: &["build.sbt"],
        folder: ("SBT_HOME", ".sbt"),
        caches: &["boot"],
    },
    PackageManagerCaches {
        programs: &["sbt"],
        manifests: &["build.sbt"],
        folder: ("IVY_HOME", ".ivy2"),
        caches: &["cache"],
    },
    PackageManagerCaches {
        programs: &["dart", "flutter"],
        manifests: &["pubspec.yaml"],
        folder: ("PUB_CACHE", ".pub-cache"),
        caches: &["hosted", "hosted-hashes", "git", "_temp"],
    },
    PackageManagerCaches {
        programs: &["mix"],
        manifests: &["mix.exs"],
        folder: ("HEX_HOME", ".hex"),
        caches: &["packages"],
    },
    PackageManagerCaches {
        programs: &["composer"],
        manifests: &[],
        folder: ("COMPOSER_HOME", ".composer"),
        caches: &["cache"],
    },
];
const CARGO: (&str, &str) = ("CARGO_HOME", ".cargo");
const PNPM: (&str, &str) = ("PNPM_HOME", if cfg!(target_os = "macos") { "Library/pnpm" } else { ".local/share/pnpm" });
/// The files beside cargo's caches that its processes lock and write in order to share them.
const CARGOS_LOCKS: [&str; 3] = [".package-cache", ".package-cache-mutate", ".global-cache"];
/// The variables that name a cache.
const CACHE_VARIABLES: &str = "BUN_INSTALL_CACHE_DIR CCACHE_DIR COMPOSER_CACHE_DIR COREPACK_HOME COURSIER_CACHE DENO_DIR GOCACHE \
                     GOMODCACHE NPM_CONFIG_CACHE PIP_CACHE_DIR PLAYWRIGHT_BROWSERS_PATH POETRY_CACHE_DIR PRE_COMMIT_HOME \
                     SCCACHE_DIR UV_CACHE_DIR YARN_CACHE_FOLDER npm_config_store_dir";

/// Returns the user's general cache folder: `$XDG_CACHE_HOME`, or else `~/.cache`.
pub(crate) fn xdg_cache_home(machine: &Machine) -> Option<PathBuf> {
    machine.folder_from_variable("XDG_CACHE_HOME", ".cache")
}

/// Returns the paths of all caches. A missing one is created if the project in `folders`, or the `command`, will use
/// it.
pub(crate) fn find_or_create(machine: &Machine, folders: [&Path; 3], command: &str) -> Vec<PathBuf> {
    let words = Vec::from_iter(command.split(|letter: char| !letter.is_alphanumeric()));
    let named = CACHE_VARIABLES.split_whitespace().filter_map(|name| machine.variable(name)).map(PathBuf::from);
    let mut wanted = Vec::from_iter(xdg_cache_home(machine).into_iter().chain(named.filter(|path| path.is_absolute())));
    let mut others =
        Vec::from_iter(machine.home().into_iter().flat_map(|it| [it.join("Library/Caches"), it.join(".ccache")]));
    for PackageManagerCaches { programs, manifests, folder: (variable, usual), caches } in MANAGERS {
        let has_manifest = manifests.iter().any(|name| folders.iter().any(|folder| folder.join(name).exists()));
        let is_used = has_manifest || programs.iter().any(|program| words.contains(program));
        let folder = machine.folder_from_variable(variable, usual);
        let caches = folder.iter().flat_map(|folder| caches.iter().map(|cache| folder.join(cache)));
        if is_used { wanted.extend(caches) } else { others.extend(caches) }
    }
    others.extend(
        machine.folder_from_variable(CARGO.0, CARGO.1).iter().flat_map(|cargo| CARGOS_LOCKS.map(|it| cargo.join(it))),
    );
    others.extend(configured(machine));
    others.extend(folders.into_iter().filter_map(pnpm_store_of));
    // A cache that cannot be made, as in a read-only home, is one that no program has outside the sandbox either.
    wanted.iter().for_each(|folder| drop(fs::make_folder(folder)));
    [wanted, others].concat()
}

/// Returns the caches that the package managers' own config files have moved.
fn configured(machine: &Machine) -> Vec<PathBuf> {
    let files =
        [".npmrc", ".config/pnpm/rc", ".config/go/env", ".m2/settings.xml", ".config/uv/uv.toml", ".yarnrc.yml"];
    let texts = files.iter().filter_map(|name| fs::read_text(&machine.home()?.join(name)).ok());
    let options = machine.variable("MAVEN_OPTS").map(|options| options.replace(" -D", "\n"));
    let setting = lazy_regex::regex!(
        r#"(?mx) (?: ^(?: cache | store-dir | cache-dir | cacheFolder | GOCACHE | GOMODCACHE )\ *[=:]\ *"?
        | maven\.repo\.local= | <localRepository> ) (/[^"<\r\n]*?) (?: ["<\r] | \ - | $ )"#
    );
    let paths = |text: String| Vec::from_iter(setting.captures_iter(&text).map(|found| PathBuf::from(&found[1])));
    texts.chain(options).flat_map(paths).collect()
}

/// Returns pnpm's store, if the project in `folders` uses pnpm.
///
/// Pnpm makes a new store inside the project if it cannot link from its own, as across a sandbox's mounts. When it is
/// told where its store is, it copies from there.
pub(crate) fn pnpm_store(machine: &Machine, folders: [&Path; 3]) -> Option<PathBuf> {
    let uses_pnpm =
        |folder: &&Path| ["pnpm-lock.yaml", "pnpm-workspace.yaml"].iter().any(|it| folder.join(it).exists());
    let usual = || Some(machine.folder_from_variable(PNPM.0, PNPM.1)?.join("store"));
    folders.iter().any(uses_pnpm).then(|| folders.into_iter().find_map(pnpm_store_of).or_else(usual))?
}

/// Returns the store from which the packages in `folder` were installed, without its version.
fn pnpm_store_of(folder: &Path) -> Option<PathBuf> {
    let manifest = fs::read_text(&folder.join("node_modules/.modules.yaml")).ok()?;
    let (_, store) = lazy_regex::regex_captures!(r#"(?m)^\s*"?storeDir"?: "?(/[^"\n]+)/v[0-9]+"?,?$"#, &manifest)?;
    Some(PathBuf::from(store)).filter(|store| store.ends_with("store") || store.ends_with(".pnpm-store"))
}

/// Returns the user's Python environments, which may lie in a cache: Poetry's, and the active one. The user's projects
/// run from them, so they must stay read-only.
pub(crate) fn environments(machine: &Machine) -> Vec<PathBuf> {
    let of_poetry = [
        machine.variable("POETRY_CACHE_DIR").map(PathBuf::from),
        xdg_cache_home(machine).map(|cache| cache.join("pypoetry")),
        machine.home().map(|home| home.join("Library/Caches/pypoetry")),
    ];
    let active =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(|name| machine.variable(name)).map(PathBuf::from);
    of_poetry.into_iter().flatten().map(|cache| cache.join("virtualenvs")).chain(active).collect()
}
