//! Recognising a secret: one of the user's own by its value, and any private key or token by its shape.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use aho_corasick::{AhoCorasick, MatchKind};
use lazy_regex::{BytesRegex, bytes_regex, regex, regex_is_match};
use sys::{IoContext, Machine, Result, fs};

/// What stands where a secret has been taken out.
const MARK: &str = "[secret held back by lyx]";
/// A larger file is data, and no list of settings.
const FILE_LIMIT: u64 = 256 << 10;
const CHUNK: usize = 1 << 20;
/// No secret is recognised by more bytes than this, so none is missed between two chunks.
const LONGEST: usize = 512;

/// The values that must not enter a commit or the record.
#[derive(Debug, Clone, Default)]
pub struct Secrets {
    values: Option<AhoCorasick>,
}

/// One secret in a text.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Found {
    /// One line, by which it can be searched for.
    pub text: String,
    /// Whether it is known to be the user's, and not only shaped like a secret.
    pub is_the_users: bool,
}

impl Secrets {
    /// Those in this process's variables, and in `files` of the user's such as `.env`.
    pub fn of(machine: &Machine, files: impl IntoIterator<Item = PathBuf>) -> Self {
        let variables = machine.variables.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        let mut values = BTreeSet::from_iter(variables.flat_map(|(name, value)| secret_parts(name, value)));
        for file in
            files.into_iter().filter(|file| file.metadata().is_ok_and(|it| it.is_file() && it.len() <= FILE_LIMIT))
        {
            values.extend(in_file(&file, &fs::read_text(&file).unwrap_or_default()));
        }
        Self::among(values)
    }

    fn among(values: BTreeSet<String>) -> Self {
        let searcher = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&values).ok();
        Self { values: (!values.is_empty()).then(searcher).flatten() }
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.redact_unless(text.as_bytes(), |_| false) {
            Some(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
            None => Cow::Borrowed(text),
        }
    }

    /// `bytes` without each secret but those that `is_spared`; `None` if that changes nothing.
    pub(crate) fn redact_unless(&self, bytes: &[u8], is_spared: impl Fn(&Found) -> bool) -> Option<Vec<u8>> {
        let mut spans = self.spans(bytes);
        spans.retain(|(_, found)| !is_spared(found));
        spans.sort_by_key(|(span, _)| span.start);
        let mut redacted = Vec::new();
        let mut copied = 0;
        for (span, _) in &spans {
            if let Some(between) = bytes.get(copied..span.start) {
                redacted.extend([between, MARK.as_bytes()].concat());
            }
            copied = copied.max(span.end);
        }
        redacted.extend(bytes.get(copied..)?);
        (!spans.is_empty()).then_some(redacted)
    }

    /// All that `content` holds. It is read in pieces, so its size does not matter.
    pub(crate) fn find_in(&self, name: &Path, content: &mut dyn Read) -> Result<BTreeSet<Found>> {
        let mut found = BTreeSet::new();
        let mut window = Vec::new();
        while content.take(CHUNK as u64).read_to_end(&mut window).cannot("read", name)? > 0 && found.len() < 1000 {
            found.extend(self.spans(&window).into_iter().map(|(_, found)| found));
            window.drain(..window.len().saturating_sub(LONGEST));
        }
        Ok(found)
    }

    fn spans(&self, bytes: &[u8]) -> Vec<(std::ops::Range<usize>, Found)> {
        let found =
            |text: &[u8], is_the_users| Found { text: String::from_utf8_lossy(text).into_owned(), is_the_users };
        let known = self.values.iter().flat_map(|values| values.find_iter(bytes));
        let known = known.filter_map(|it| Some((it.range(), found(bytes.get(it.range())?, true))));
        let tokens = token().find_iter(bytes).filter(|it| !is_a_placeholder(it.as_bytes()));
        let keys = private_key().captures_iter(bytes).filter_map(|it| Some((it.get(0)?.range(), found(&it[1], false))));
        known.chain(tokens.map(|it| (it.range(), found(it.as_bytes(), false)))).chain(keys).collect()
    }
}

/// The tokens whose issuers have given them a prefix, so that scanners can find them.
fn token() -> &'static BytesRegex {
    bytes_regex!(
        r"(?x-u) \b(?: gh[pousr]_[A-Za-z0-9]{36,255} | github_pat_\w{40,255} | glpat-[\w-]{20,100} | (?:AKIA|ASIA)[A-Z0-9]{16}\b
        | sk-(?:ant|proj|svcacct)-[\w-]{32,255} | [sr]k_live_[A-Za-z0-9]{20,255} | xox[abprs]-[0-9]{6,}-[\w-]{12,100}
        | AIza[\w-]{35}\b | npm_[A-Za-z0-9]{36}\b | pypi-AgE[\w-]{50,255} | hf_[A-Za-z]{34}\b | AGE-SECRET-KEY-1[A-Z0-9]{58} )"
    )
}

/// A key in PEM form, also inside a string. Its group is a line from the start of the body.
fn private_key() -> &'static BytesRegex {
    bytes_regex!(
        r#"(?x-u) -----BEGIN\ [A-Z0-9\ ]*PRIVATE\ KEY(?:\ BLOCK)?----- (?: \s | \\[rn] | [\w-]+:\ [^\n]* )+
        (?: b3BlbnNzaC1rZXk[\w+/=]{55} (?: \s | \\[rn] )+ )? ([A-Za-z0-9+/]{20,64})
        (?: [A-Za-z0-9+/=\s\\]* -----END\ [A-Z0-9\ ]*PRIVATE\ KEY(?:\ BLOCK)?----- )?"#
    )
}

/// Manuals show tokens such as `AKIAIOSFODNN7EXAMPLE` and `ghp_xxxx`.
fn is_a_placeholder(token: &[u8]) -> bool {
    let text = String::from_utf8_lossy(token);
    regex_is_match!(r"EXAMPLE|(?i:x{12})|0{16}", &text)
}

/// Whether a variable or a setting holds a secret, going by its name or the shape of its value.
pub(crate) fn is_secret_setting(name: &str, value: &str) -> bool {
    let is_a_switch = regex_is_match!(r"(?i)^(true|false|yes|no|on|off|none|[0-9]{0,3})$", value);
    (is_secret_name(name) && !is_a_switch) || password_in_address(value).is_some() || token().is_match(value.as_bytes())
}

fn is_secret_name(name: &str) -> bool {
    let words = regex!(r"([a-z])([A-Z])").replace_all(name, "${1}_$2").to_ascii_uppercase().replace(['-', '.'], "_");
    let is_secret = regex_is_match!(
        r"(?x) (TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|APIKEY|CREDENTIALS?)(_|$)
        | (^|_)(KEY|PASS|AUTH|PAT|DSN|COOKIE|CREDS|JWT|SALT|WEBHOOK|BEARER)(_|$) | _PWD$ | ^(OP|BW)_SESSION",
        &words
    );
    let is_about_one = regex_is_match!(
        r"(?x) ^GIT_CONFIG_KEY_ | (^|_)(PUBLIC|PUBLISHABLE)_ | ^KEY$
        | _(HOST|PORT|DOMAIN|ENDPOINT|REGION|ENABLED|MODE|TYPE|NAME|USER|USERNAME|PROVIDERS?|TTL|TIMEOUT|LENGTH|SIZE|LIMIT
        |ALGORITHM|PREFIX|METHOD|EXPIRY|AUDIENCE|ISSUER|STORE|BACKEND|UR[IL])$",
        &words
    );
    (is_secret && !is_about_one) || words.ends_with("WEBHOOK_URL")
}

fn password_in_address(value: &str) -> Option<&str> {
    Some(regex!(r"://[^/:@\s]*:([^/@\s]+)@").captures(value)?.get(1)?.as_str())
}

/// The parts of a setting's value that must not be written down.
fn secret_parts(name: &str, value: &str) -> Vec<String> {
    let parts = match password_in_address(value) {
        Some(password) => vec![password],
        None if is_secret_setting(name, value) && !(value.starts_with('/') && Path::new(value).exists()) => {
            value.lines().filter(|line| !line.starts_with("-----")).collect()
        }
        None => Vec::new(),
    };
    let start = |part: &str| String::from_iter(part.chars().take(LONGEST / 4));
    parts.into_iter().filter(|part| is_distinctive(part)).map(start).collect()
}

/// A word such as `postgres` may be a password, but a text that holds it has not been copied from there.
fn is_distinctive(value: &str) -> bool {
    let is_a_word = regex_is_match!(r"^([A-Z]?[a-z]+|[A-Z]+|[0-9]+)$", value);
    value.len() >= if is_a_word { 16 } else { 8 } && !regex_is_match!(r"^\$[{(A-Z]|^<.*>$", value)
}

/// The secrets in a file of settings, whether it is written as `.env`, YAML, JSON, TOML or INI.
fn in_file(file: &Path, text: &str) -> Vec<String> {
    let setting =
        regex!(r#"(?m)["']?([A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'{\[][^\s]*))"#);
    let mut values = Vec::new();
    for found in setting.captures_iter(text) {
        let value = found.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
        values.extend(secret_parts(&found[1], value));
    }
    // A file such as `master.key` is nothing but its secret.
    if !text.trim().contains(char::is_whitespace) && values.is_empty() {
        values.extend(secret_parts(&fs::name_of(file), text.trim()));
    }
    values.extend(private_key().captures_iter(text.as_bytes()).map(|it| String::from_utf8_lossy(&it[1]).into_owned()));
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: [(&str, &str); 6] = [
        (".env", "NODE_ENV=development\r\nPORT=8080\r\nexport MAIL_PASSWORD='invented-1'\r\nDB_PASSWORD=postgres\r\n"),
        (".env", "HOST=db.internal.example\nDATABASE_URL=postgres://app:invented-1@localhost/app # local\n"),
        ("secrets.yml", "mail:\n  user: someone@example.com\n  api_key: invented-1\n"),
        ("local.json", r#"{"region": "eu-north-1", "clientSecret": "invented-1", "debug": true}"#),
        ("app.toml", "[mail]\ntoken = \"invented-1\"\nkey_file = \"${HOME}/key\"\n"),
        ("master.key", "invented-1\n"),
    ];

    fn key(line_break: &str) -> String {
        let body = "bm90IGEga2V5LCBvbmx5IHNoYXBlZCBsaWtlIG9uZQ";
        ["-----BEGIN RSA PRIVATE", " KEY-----\n", body, "\nabc==\n-----END RSA PRIVATE KEY-----"]
            .concat()
            .replace('\n', line_break)
    }

    #[test]
    fn only_the_secret_values_of_a_settings_file_count() {
        for (name, text) in FILES {
            assert_eq!(in_file(name.as_ref(), text), ["invented-1"], "{text}");
        }
    }

    #[test]
    fn values_tokens_and_keys_are_taken_out_and_mentions_of_them_stay() {
        let secrets = Secrets::among(["invented-1".to_owned()].into());
        for secret in ["invented-1".to_owned(), format!("ghp_{}", "a1B".repeat(12)), key("\n"), key("\r\n"), key("\\n")]
        {
            assert_eq!(secrets.redact(&format!("a \"{secret}\" b")), format!("a \"{MARK}\" b"));
        }
        let heading = ["-----BEGIN PRIVATE", " KEY-----"].concat();
        for text in [
            "invented-2",
            "AKIAIOSFODNN7EXAMPLE",
            &format!("ghp_{}", "x".repeat(36)),
            &format!("starts_with(\"{heading}\")"),
        ] {
            assert_eq!(secrets.redact(text), text);
        }
    }

    #[test]
    fn a_secret_is_found_wherever_it_lies_in_a_long_file() {
        let secrets = Secrets::among(["invented-1".to_owned()].into());
        for offset in [0, CHUNK - 4, 2 * CHUNK + 7] {
            let content = [&vec![b' '; offset][..], b"invented-1 "].concat();
            assert_eq!(secrets.find_in("a".as_ref(), &mut content.as_slice()).unwrap().len(), 1, "{offset}");
        }
    }

    #[test]
    fn fuzz_files_of_settings() {
        fuzz::text(&FILES.map(|(_, text)| text), |text| {
            Secrets::among(in_file(".env".as_ref(), text).into_iter().collect()).redact(text).into_owned()
        });
    }
}
