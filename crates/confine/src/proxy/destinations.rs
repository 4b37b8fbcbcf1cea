//! The hosts that an agent behind the proxy may reach.

use lazy_regex::{Regex, regex};
use sys::{Machine, fs};
use ureq::http::Uri;

use crate::{ConfinementRequest, credentials};

/// The hosts of the public package registries.
const REGISTRIES: &str = "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com jsr.io npm.jsr.io pypi.org \
    files.pythonhosted.org crates.io index.crates.io static.crates.io static.rust-lang.org proxy.golang.org sum.golang.org \
    repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org \
    maven.google.com rubygems.org index.rubygems.org api.nuget.org repo.packagist.org repo.hex.pm pub.dev \
    conda.anaconda.org repo.anaconda.com hackage.haskell.org";
const WEB_PORTS: [u16; 2] = [80, 443];

/// An entry in the proxy's allowlist: a host or a pattern of hosts, with the ports that may be reached there.
#[derive(Debug)]
pub(crate) struct AllowedDestination {
    host: Regex,
    /// The allowed ports; empty if all are allowed.
    ports: Vec<u16>,
}

/// Returns an agent's allowlist: its provider, the public package registries, the registries that the user's settings
/// name, and the `listed` hosts.
pub(crate) fn destinations(
    machine: &Machine,
    request: &ConfinementRequest<'_>,
    listed: &[String],
) -> Vec<AllowedDestination> {
    let provider = request.program_kind.provider().cloned().unwrap_or_default();
    let variables = request.variables.all(machine).into_iter();
    let values =
        variables.filter(|(name, _)| provider.has_variable(name) || credentials::is_registry_variable(name, &[]));
    let settings = credentials::registry_settings(machine).into_iter().map(|(_, text)| text);
    let of_the_system =
        ["/etc/pip.conf", "/etc/npmrc"].map(|file| fs::read_text_to_scan(file.as_ref()).unwrap_or_default());
    let texts = Vec::from_iter(values.map(|(_, value)| value).chain(settings).chain(of_the_system));
    // An address in a comment, or in the heading of an XML file, is no registry.
    let lines = texts.iter().flat_map(|text| text.lines());
    let lines = lines.filter(|line| {
        !lazy_regex::regex_is_match!(r"^\s*[#;]|xmlns|xsi:|\.xsd|(?i)^\s*\S*proxy\s*[=:]", line)
            || line.starts_with("GOPROXY")
    });
    let addresses = lines.flat_map(|line| regex!(r#"https?://[^\s"'<>,|]+"#).find_iter(line)).map(|it| it.as_str());
    let usual = REGISTRIES.split_whitespace().chain(provider.hosts.iter().map(String::as_str)).chain(addresses);
    let usual = usual.filter_map(|text| AllowedDestination::parse(text, &WEB_PORTS));
    usual.chain(listed.iter().filter_map(|text| AllowedDestination::parse(text, &[]))).collect()
}

impl AllowedDestination {
    /// Parses a URL, `host` or `host:port`. A leading `*.` stands for any labels, and another `*` for a part of one
    /// label. A bare host gets `usual_ports`.
    pub(super) fn parse(text: &str, usual_ports: &[u16]) -> Option<Self> {
        let address: Uri = text.parse().ok()?;
        let host = address.host()?.to_ascii_lowercase();
        let pattern = match host.strip_prefix("*.") {
            _ if is_this_machine(&host) => r"localhost|127\.0\.0\.1|\[::1\]".to_owned(),
            Some(domain) => format!(r".+\.{}", regex::escape(domain)),
            None => regex::escape(&host),
        };
        let ports = match (address.port_u16(), address.scheme()) {
            (Some(port), _) => vec![port],
            (None, Some(_)) => WEB_PORTS.into(),
            (None, None) => usual_ports.into(),
        };
        Some(Self { host: Regex::new(&format!("^(?:{})$", pattern.replace(r"\*", "[^.]*"))).ok()?, ports })
    }

    pub(super) fn covers(&self, host: &str, port: u16) -> bool {
        self.host.is_match(host.to_ascii_lowercase().trim_end_matches('.'))
            && (self.ports.is_empty() || self.ports.contains(&port))
    }

    /// Returns the port, if this entry allows exactly one port of this machine.
    pub(super) fn local_port(&self) -> Option<u16> {
        if let [port] = self.ports[..] { self.host.is_match("localhost").then_some(port) } else { None }
    }
}

pub(super) fn is_this_machine(host: &str) -> bool {
    ["localhost", "127.0.0.1", "[::1]"].contains(&host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destination_covers_its_hosts_and_ports_and_nothing_that_only_looks_like_them() {
        let covers = |text, host, port| AllowedDestination::parse(text, &WEB_PORTS).unwrap().covers(host, port);
        assert!(covers("pypi.org", "PyPI.org.", 443));
        assert!(covers("https://me:pw@npm.example/path", "npm.example", 443));
        assert!(covers("*.example.com", "a.b.example.com", 80));
        assert!(covers("sts.*.amazonaws.com", "sts.eu-north-1.amazonaws.com", 443));
        assert!(covers("http://localhost:8080/v1", "127.0.0.1", 8080));
        assert!(!covers("pypi.org", "pypi.org", 22));
        assert!(!covers("pypi.org", "pypi.org.example.com", 443));
        assert!(!covers("pypi.org", "pypiXorg", 443));
        assert!(!covers("*.example.com", "badexample.com", 443));
        assert!(!covers("sts.*.amazonaws.com", "sts.bucket.s3.amazonaws.com", 443));
        assert!(!covers("http://localhost:8080/v1", "127.0.0.1", 8081));
    }
}
