//! Recognises and redacts text that looks like a secret.

use lazy_regex::{regex, regex_is_match, regex_replace_all};

/// Returns `text` with `<secret>` in place of each private key, and of each token in a well-known format.
pub fn redact_keys(text: &str) -> String {
    let text =
        regex_replace_all!(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\z)", text, "<secret>");
    regex_replace_all!(
        r"\b(?:gh[pousr]_\w{16,}|github_pat_\w+|[sr]k[-_][\w-]{16,}|AIza[\w-]{30,}|xox[a-z]-[\w-]+|glpat-[\w-]+|npm_\w{20,}|A[KS]IA[0-9A-Z]{16}|eyJ[\w-]+\.[\w-]+\.[\w-]*)",
        &text,
        "<secret>"
    )
    .into_owned()
}

/// Returns whether `text` holds a key or a token, a password with its value, a payment card's number, or a US social
/// security number.
pub fn looks_secret(text: &str) -> bool {
    let mut assigned = regex!(
        r#"(?i)(?:(?:token|secret|passw(?:or)?d|api[_ -]?key)(?:_[a-z_]+)?["']?\s*[=:]|\b(?:password|pin)\s*(?:[=:]|is\s))\s*["'`]?([^\s"'`]{4,})"#
    )
    .captures_iter(text);
    let is_value = |value: &str| {
        let digits = value.chars().filter(char::is_ascii_digit).count();
        digits >= 4 || (digits > 0 && value.len() >= 7 && !value.contains('-')) || value.len() >= 32
    };
    redact_keys(text) != text
        || assigned.any(|found| is_value(&found[1]))
        || regex_is_match!(r"://[^/\s:@]+:[^/\s@]+@|(?:^|[^\w-])\d{3}-\d{2}-\d{4}(?:[^\w-]|$)", text)
        || regex!(r"\b[3-6]\d{3}(?:[ -]\d{4,6}){2,3}\b").find_iter(text).any(|number| is_payment_card(number.as_str()))
}

/// Returns whether `number` is long enough for a payment card's, and passes the Luhn check.
fn is_payment_card(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|letter| letter.to_digit(10)).zip([1, 2].into_iter().cycle());
    number.len() >= 16 && digits.map(|(digit, weight)| digit * weight / 10 + digit * weight % 10).sum::<u32>() % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_told_from_talk_of_secrets() {
        let token = format!("ghp_{}", "a1".repeat(18));
        for text in [
            &token,
            "password: hunter22",
            "The PIN is 4821.",
            "AWS_SECRET_ACCESS_KEY=abcd3fgh",
            "pg://me:pw@db",
            "4111 1111 1111 1111",
            "078-05-1120",
        ] {
            assert!(looks_secret(text), "{text}");
        }
        for text in [
            "The token is hashed with SHA-256",
            "password: required",
            "A token is 3600 seconds valid",
            "The secret is 32-byte",
            "4111 1111 1111 1112",
            "2026-06-30",
        ] {
            assert!(!looks_secret(text), "{text}");
        }
    }
}
