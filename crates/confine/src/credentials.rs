//! Where people keep their credentials: in files, behind sockets, and in variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lazy_regex::{regex, regex_is_match};
use sys::{Machine, fs};

use crate::ClientFootprint;
use crate::program_kind::matches_variable;
use crate::settings::expand_tilde;

/// The files and folders that hold credentials, by their paths from the home folder, with spaces between them.
const FILES: &[&str] = &[
    // Keys and password stores.
    ".ssh .gnupg .password-store .local/share/keyrings .local/share/kwalletd .config/op .config/sops .1password",
    // Git and its hosts.
    ".git-credentials .git-credential-cache .cache/git/credential .config/git/credentials .config/gh .config/hub",
    ".config/glab-cli .config/github-copilot .config/tea",
    // Clouds and servers.
    ".aws .azure .config/gcloud .gsutil .boto .s3cfg .oci .kube .config/doctl .config/rclone .config/hcloud .fly",
    ".terraform.d/credentials.tfrc.json .terraformrc .pulumi/credentials.json .vault-token .pgpass .my.cnf",
    ".docker .config/containers/auth.json .colima .orbstack .config/temporalio .config/.wrangler .databrickscfg",
    // The logins of agents that are not among lyx's clients, each of which declares its own.
    ".gemini .qwen .local/share/opencode/auth.json .cache/huggingface/token",
    ".cache/huggingface/stored_tokens .huggingface/token",
    // Browsers and mail.
    ".mozilla .thunderbird .config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge",
    ".config/vivaldi .config/opera .librewolf snap/firefox snap/chromium .var/app .pki",
    // The histories of shells and database clients.
    ".bash_history .zsh_history .local/share/fish/fish_history .psql_history .mysql_history",
];
const FILES_ON_MACOS: [&str; 7] = [
    "Library/Cookies",
    "Library/Safari",
    "Library/Mail",
    "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
    "Library/Application Support/BraveSoftware",
    "Library/Application Support/Microsoft Edge",
];
/// The system's own credentials. They must be hidden too, since a program that runs as root could read them.
pub(crate) const SYSTEM_FILES: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private";
/// The variables that move one of the [`FILES`] elsewhere.
const LOCATION_VARIABLES: &str = "AWS_CONFIG_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG DOCKER_CONFIG GH_CONFIG_DIR \
                                  GNUPGHOME KUBECONFIG PASSWORD_STORE_DIR PGPASSFILE";

/// The files, in the home folder, that hold nothing but logins to package registries.
const REGISTRY_LOGINS: &str = ".netrc .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials \
                               .local/share/gem/credentials .config/pypoetry/auth.toml .config/composer/auth.json \
                               .composer/auth.json .m2/settings-security.xml .local/share/uv/credentials .config/pnpm/auth.ini";
/// The files, in the home folder, that may hold a login among settings which every command needs, such as a mirror's
/// URL.
const REGISTRY_SETTINGS: &str = ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/rc .config/pip/pip.conf .pip/pip.conf \
                                 .config/uv/uv.toml .cargo/config .cargo/config.toml .m2/settings.xml .gradle/gradle.properties \
                                 .bundle/config .gemrc .config/go/env .nuget/NuGet/NuGet.Config .condarc";
/// The variables that package managers read, in any letter case.
const REGISTRY_VARIABLES: &str = "NPM_ NODE_AUTH_TOKEN YARN_ PNPM_ BUN_ COREPACK_ PIP_ UV_ POETRY_ PIPENV_ CARGO_REGISTRIES_ \
                                  CARGO_REGISTRY_ BUNDLE_ GOPROXY GOAUTH MAVEN_ ORG_GRADLE_PROJECT_ COMPOSER_ NUGET_ HEX_";

const DOCKER_SOCKETS: [&str; 4] =
    ["/run/docker.sock", "/var/run/docker.sock", "/run/podman/podman.sock", "/run/containerd"];
const SYSTEM_SOCKETS: [&str; 6] =
    ["/run/dbus", "/run/systemd/private", "/run/snapd.socket", "/run/libvirt", "/run/screen", "/tmp/.X11-unix"];
/// The variables that lead to a socket of the user's session.
pub(crate) const SOCKET_VARIABLES: [&str; 7] = [
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "GPG_AGENT_INFO",
    "DBUS_SESSION_BUS_ADDRESS",
    "TMUX",
    "XAUTHORITY",
    "VSCODE_GIT_IPC_HANDLE",
];

/// Returns the files and folders that hold the user's credentials, except those for package registries.
pub fn credential_files(machine: &Machine) -> Vec<PathBuf> {
    let names = FILES.iter().flat_map(|line| line.split(' ')).chain(FILES_ON_MACOS);
    let names = names.chain(ClientFootprint::of_all_clients(|client| client.login_paths));
    let of_the_clients = ClientFootprint::of_all_clients(|client| client.folder_variables);
    let variables = LOCATION_VARIABLES.split_whitespace().chain(of_the_clients);
    let named = variables.filter_map(|name| machine.variable(name)).flat_map(std::env::split_paths);
    let of_the_system = SYSTEM_FILES.split(' ').map(PathBuf::from);
    let host_keys = fs::entries(Path::new("/etc/ssh")).unwrap_or_default().into_iter();
    let host_keys = host_keys.filter(|file| fs::name_of(file).ends_with("_key"));
    names.flat_map(|name| in_home(machine, name)).chain(named).chain(of_the_system).chain(host_keys).collect()
}

/// Returns the config files from which the values of the user's secrets are read, so that copies can be recognised.
pub(crate) fn files_of_logins(machine: &Machine) -> Vec<PathBuf> {
    let others = ".aws/credentials .git-credentials .gitconfig .config/git/config .config/gh/hosts.yml";
    let names = [REGISTRY_LOGINS, REGISTRY_SETTINGS, others].into_iter().flat_map(str::split_whitespace);
    names.flat_map(|name| in_home(machine, name)).collect()
}

/// Returns the paths of the user's global git configs.
pub(crate) fn users_git_configs(machine: &Machine) -> Vec<PathBuf> {
    let named = machine.variable("GIT_CONFIG_GLOBAL").map(PathBuf::from);
    [".gitconfig", ".config/git/config"].iter().flat_map(|name| in_home(machine, name)).chain(named).collect()
}

/// Returns those of the git `configs` that exist, and the files that they include, each with its text.
pub(crate) fn with_included_git_configs(
    machine: &Machine,
    configs: impl IntoIterator<Item = PathBuf>,
) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    let mut left = Vec::from_iter(configs);
    while let Some(file) = left.pop() {
        let Some(real) = file.canonicalize().ok().filter(|it| it.is_file() && !found.contains_key(it)) else {
            continue;
        };
        let text = fs::read_text_to_scan(&real).unwrap_or_default();
        let settings = regex!(r#"(?mi)^[ \t]*path[ \t]*=[ \t]*"?([^"\r\n;#]*[^"\s;#])"#).captures_iter(&text);
        let included = settings.map(|setting| expand_tilde(machine, &setting[1]));
        left.extend(included.map(|path| file.parent().unwrap_or(&file).join(path)));
        found.insert(real, text);
    }
    found
}

/// Returns the text of a git config without its logins.
pub(crate) fn without_git_logins(text: &str) -> String {
    let line = regex!(r"(?mi)^[ \t]*(extraheader|password|smtppass|\w*token)[ \t]*=.*\n?");
    git::without_secrets(&line.replace_all(text, ""))
}

/// Returns the files that hold nothing but logins to package registries.
pub(crate) fn registry_logins(machine: &Machine) -> Vec<PathBuf> {
    let named = machine.variable("NETRC").map(PathBuf::from);
    REGISTRY_LOGINS.split_whitespace().flat_map(|name| in_home(machine, name)).chain(named).collect()
}

/// Returns each of the package managers' config files that exists, with its text.
pub(crate) fn registry_settings(machine: &Machine) -> Vec<(PathBuf, String)> {
    let named =
        ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig", "PIP_CONFIG_FILE"].map(|name| machine.variable(name));
    let files = REGISTRY_SETTINGS.split_whitespace().flat_map(|name| in_home(machine, name));
    let files = files.chain(named.into_iter().flatten().map(PathBuf::from)).filter(|file| file.is_file());
    files.filter_map(|file| Some((file.clone(), fs::read_text_to_scan(&file).ok()?))).collect()
}

/// Returns the text of a package manager's config without its logins.
pub(crate) fn without_logins(text: &str) -> String {
    let element = regex!(
        r"(?s)<(password|passphrase|privateKey|httpHeaders|packageSourceCredentials)>.*?</(password|passphrase|privateKey|httpHeaders|packageSourceCredentials)>"
    );
    let line = regex!(
        r#"(?mix) ^[^\#;<\n]*? (?: token | password | passphrase | secret | _auth | authident | api_?key | signing\.?key )
        \w*"?\ *[=:].* \n? | ^BUNDLE_\w+:\ *"?[^\s:/"]+:[^\s/"]+"?\r?$ \n?"#
    );
    let text = element.replace_all(text, "");
    let text = line.replace_all(&text, "");
    regex!(r"(https?://)[^/@\s]+@").replace_all(&text, "$1").into_owned()
}

/// Returns where `name`, a path from the home folder, may lie: there, and wherever a variable has moved its folder.
fn in_home(machine: &Machine, name: &str) -> Vec<PathBuf> {
    let movable = [
        (".config/", "XDG_CONFIG_HOME"),
        (".cache/", "XDG_CACHE_HOME"),
        (".local/share/", "XDG_DATA_HOME"),
        (".cargo/", "CARGO_HOME"),
        (".gradle/", "GRADLE_USER_HOME"),
    ];
    let moved =
        |(usual, variable): (&str, &str)| Some(Path::new(machine.variable(variable)?).join(name.strip_prefix(usual)?));
    machine.home().map(|home| home.join(name)).into_iter().chain(movable.into_iter().filter_map(moved)).collect()
}

/// Returns the socket of the Docker that the user's commands would reach.
pub(crate) fn docker_socket(machine: &Machine) -> Option<PathBuf> {
    let named = machine.variable("DOCKER_HOST").and_then(|host| host.strip_prefix("unix://")).map(PathBuf::from);
    let rootless = machine.variable("XDG_RUNTIME_DIR").map(|folder| Path::new(folder).join("docker.sock"));
    let of_the_desktop = machine.home().map(|home| home.join(".docker/run/docker.sock"));
    let usual = DOCKER_SOCKETS.map(PathBuf::from).into_iter().chain(rootless).chain(of_the_desktop);
    named.into_iter().chain(usual).find(|socket| socket.exists() && !socket.is_dir())
}

/// Returns the sockets through which a program could act as the user outside its sandbox, and the folders of such
/// sockets.
pub(crate) fn sockets(machine: &Machine) -> Vec<PathBuf> {
    let user = Machine::user_id();
    let tmux = ["/tmp"].into_iter().chain(machine.variable("TMUX_TMPDIR")).map(|it| format!("{it}/tmux-{user}"));
    let session =
        machine.variable("XDG_RUNTIME_DIR").map(String::from).into_iter().chain([format!("/run/user/{user}")]);
    let usual = DOCKER_SOCKETS.into_iter().chain(SYSTEM_SOCKETS).map(String::from).chain(tmux).chain(session);
    let named = SOCKET_VARIABLES.iter().filter_map(|name| socket_in(machine.variable(name)?));
    // Linux lists every socket that is listening, also one whose place no variable gives away.
    let listing = std::fs::read_to_string("/proc/net/unix").unwrap_or_default();
    let listening = listing.lines().filter_map(|line| line.split_once(" /")).map(|(_, path)| format!("/{path}"));
    let listening =
        listening.filter(|path| regex_is_match!(r"(?i)(tmux|ssh|gpg|dbus|docker|podman|agent)[^/]*(/[^/]*)?$", path));
    let all = usual.chain(listening).map(PathBuf::from).chain(named).chain(docker_socket(machine));
    all.chain([Machine::private_folder()]).collect()
}

/// Returns the path in a variable's value, such as `/run/agent` or `unix:path=/run/bus,guid=1`, if a socket or a file
/// exists there.
pub(crate) fn socket_in(value: &str) -> Option<PathBuf> {
    let path = Path::new(value.trim_start_matches("unix:path=").split(',').next()?);
    (path.is_absolute() && path.exists() && !path.is_dir()).then(|| path.to_owned())
}

/// Whether a package manager reads the variable `name`, by itself or because one of the config texts in `settings`
/// names it.
pub(crate) fn is_registry_variable(name: &str, settings: &[String]) -> bool {
    let is_named = |text: &String| ["${", "${env.", "%"].iter().any(|start| text.contains(&format!("{start}{name}")));
    matches_variable(&name.to_ascii_uppercase(), REGISTRY_VARIABLES.split_whitespace()) || settings.iter().any(is_named)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SETTINGS: [(&str, &str); 7] = [
        (
            "registry=https://npm.example/\n//npm.example/:_authToken=abc\nfund=false\n",
            "registry=https://npm.example/\nfund=false\n",
        ),
        (
            "[global]\r\nindex-url = https://me:abc@pypi.example/simple\r\n",
            "[global]\r\nindex-url = https://pypi.example/simple\r\n",
        ),
        ("npmScopes:\n  a:\n    npmAuthToken: abc\n", "npmScopes:\n  a:\n"),
        ("<server><id>a</id><password>\nabc</password></server>", "<server><id>a</id></server>"),
        ("org.gradle.jvmargs=-Xmx1g\nnexusPassword=abc\n", "org.gradle.jvmargs=-Xmx1g\n"),
        ("---\nBUNDLE_JOBS: \"4\"\nBUNDLE_GEMS__EXAMPLE: \"me:abc\"\n", "---\nBUNDLE_JOBS: \"4\"\n"),
        ("[registry]\ntoken = \"abc\"\n[net]\noffline = true\n", "[registry]\n[net]\noffline = true\n"),
    ];

    #[test]
    fn a_package_managers_config_loses_its_logins_and_keeps_its_settings() {
        for (text, expected) in SETTINGS {
            assert_eq!(without_logins(text), expected);
            assert_eq!(without_logins(expected), expected);
        }
    }

    #[test]
    fn fuzz_the_configs_of_package_managers() {
        fuzz::text(&SETTINGS.map(|(text, _)| text), without_logins);
    }
}
