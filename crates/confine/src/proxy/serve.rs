//! Answering one connection to the proxy.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;

use sys::Machine;
use ureq::http::Uri;

use super::destinations::{AllowedDestination, is_this_machine};

/// The most bytes of an HTTP head: the first line and the headers.
const HEAD_LIMIT: usize = 64 << 10;

/// A TCP or Unix socket connection whose two directions can be used on two threads.
pub(super) trait DuplexStream: Read + Write + Send + Sized + 'static {
    /// Returns another handle to the same connection.
    fn duplicate(&self) -> io::Result<Self>;
    /// Tells the other end that nothing more will be sent.
    fn end_writing(&self);
}

impl DuplexStream for TcpStream {
    fn duplicate(&self) -> io::Result<Self> {
        self.try_clone()
    }

    fn end_writing(&self) {
        let _ = self.shutdown(Shutdown::Write);
    }
}

impl DuplexStream for UnixStream {
    fn duplicate(&self) -> io::Result<Self> {
        self.try_clone()
    }

    fn end_writing(&self) {
        let _ = self.shutdown(Shutdown::Write);
    }
}

/// The proxy's configuration: the destinations that it allows, and how it connects to them.
pub(super) struct ProxyRules {
    allowed: Vec<AllowedDestination>,
    /// The user's own proxy, through which this machine reaches others.
    upstream: Option<Uri>,
    /// The user's `NO_PROXY`, which lists the hosts that are reached without `upstream`.
    no_proxy: String,
}

impl ProxyRules {
    pub fn new(machine: &Machine, allowed: Vec<AllowedDestination>) -> Self {
        let first = |names: &[&str]| names.iter().find_map(|name| machine.variable(name));
        let upstream =
            first(&["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"]).and_then(|it| it.parse().ok());
        let no_proxy = first(&["no_proxy", "NO_PROXY"]).unwrap_or_default().to_owned();
        Self { allowed, upstream, no_proxy }
    }

    /// Answers one connection: refuses its request, or connects it to the host that it asks for.
    pub fn serve(&self, mut client: impl DuplexStream) -> io::Result<()> {
        let head = read_head(&mut client)?;
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        let method = request.method.unwrap_or_default();
        let target: Uri = request.path.unwrap_or_default().parse().map_err(io::Error::other)?;
        let host = target.host().unwrap_or_default();
        let port = target.port_u16().unwrap_or(80);
        if !self.allowed.iter().any(|destination| destination.covers(host, port)) {
            let why = format!(
                "lyx lets this agent reach only its provider and package registries, and not {host}:{port}. The user can \
                 open it: lyx config confinement --set hosts={host}:{port}\n"
            );
            return answer(&mut client, "403 Forbidden by lyx", &why);
        }
        let mut server = match self.connect(host, port) {
            Ok(server) => server,
            Err(cause) => {
                return answer(&mut client, "502 Bad Gateway", &format!("cannot reach {host}:{port}: {cause}\n"));
            }
        };
        if method == "CONNECT" {
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
        } else {
            // A second request on this connection could be for another host, so the server is asked to close it.
            let path = target.path_and_query().map_or("/", |path| path.as_str());
            let mut forwarded = format!("{method} {path} HTTP/1.1\r\nConnection: close\r\n").into_bytes();
            for header in
                request.headers.iter().filter(|it| !lazy_regex::regex_is_match!(r"(?i)^(connection|proxy-)", it.name))
            {
                forwarded.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
            server.write_all(&[&forwarded[..], b"\r\n"].concat())?;
        }
        copy_both_ways(client, server)
    }

    fn connect(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let is_direct = is_this_machine(host) || no_proxy_covers(&self.no_proxy, host);
        let Some(upstream) = self.upstream.as_ref().filter(|_| !is_direct) else {
            return TcpStream::connect(format!("{host}:{port}"));
        };
        let address = format!("{}:{}", upstream.host().unwrap_or_default(), upstream.port_u16().unwrap_or(80));
        let login =
            upstream.authority().and_then(|authority| authority.as_str().rsplit_once('@')).map(|(login, _)| login);
        let mut proxy = TcpStream::connect(address)?;
        tunnel(&mut proxy, &format!("{host}:{port}"), login).map(|()| proxy)
    }
}

/// Whether `no_proxy`, a list with commas, covers `host`. `*` covers every host. Any other entry covers its domain and
/// the subdomains of that, with or without a leading `.` or `*.`.
fn no_proxy_covers(no_proxy: &str, host: &str) -> bool {
    let host = format!(".{}", host.trim_end_matches('.').to_ascii_lowercase());
    no_proxy.split(',').map(str::trim).any(|entry| {
        let domain = entry.trim_start_matches('*').trim_matches('.').to_ascii_lowercase();
        entry == "*" || (!domain.is_empty() && host.ends_with(&format!(".{domain}")))
    })
}

/// Asks the proxy at the other end of `stream` to connect it to `address`. `login` is `user:password`, as in a URL.
pub(super) fn tunnel(stream: &mut impl DuplexStream, address: &str, login: Option<&str>) -> io::Result<()> {
    use base64::Engine;
    let encoded = login
        .map(|it| base64::prelude::BASE64_STANDARD.encode(Vec::from_iter(percent_encoding::percent_decode_str(it))));
    let login = encoded.map(|login| format!("Proxy-Authorization: Basic {login}\r\n")).unwrap_or_default();
    stream.write_all(format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{login}\r\n").as_bytes())?;
    let head = String::from_utf8_lossy(&read_head(stream)?).into_owned();
    let status = head.lines().next().unwrap_or_default();
    if status.split(' ').nth(1) == Some("200") {
        Ok(())
    } else {
        Err(io::Error::other(format!("a proxy says {status}")))
    }
}

/// Copies each stream's bytes to the other, and returns when `other` has no more to send. The opposite direction goes
/// on, on its own thread, until `one` has ended.
pub(super) fn copy_both_ways(one: impl DuplexStream, other: impl DuplexStream) -> io::Result<()> {
    fn pass(mut from: impl DuplexStream, mut to: impl DuplexStream) {
        let _ = io::copy(&mut from, &mut to);
        to.end_writing();
    }
    let reading_one = one.duplicate()?;
    let writing_other = other.duplicate()?;
    std::thread::spawn(move || pass(reading_one, writing_other));
    pass(other, one);
    Ok(())
}

/// Reads an HTTP head, up to its empty line. It reads byte by byte, so that nothing after it is taken from the stream.
#[expect(clippy::unbuffered_bytes, reason = "a buffer would keep the start of the body")]
fn read_head(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    for byte in stream.bytes().take(HEAD_LIMIT) {
        head.push(byte?);
        if head.ends_with(b"\r\n\r\n") {
            return Ok(head);
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

fn answer(client: &mut impl Write, status: &str, text: &str) -> io::Result<()> {
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", text.len());
    client.write_all(format!("{head}\r\n\r\n{text}").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_covers_whole_labels_and_a_star_covers_every_host() {
        for list in ["example.com", ".example.com", "*.example.com", "other.test, Example.COM ,"] {
            for host in ["example.com", "a.b.example.com", "EXAMPLE.com."] {
                assert!(no_proxy_covers(list, host), "{list} {host}");
            }
            for host in ["badexample.com", "example.com.test", "com"] {
                assert!(!no_proxy_covers(list, host), "{list} {host}");
            }
        }
        for list in ["*", "other.test, *"] {
            assert!(no_proxy_covers(list, "example.com"), "{list}");
        }
        for list in ["", ",", ".", "*."] {
            assert!(!no_proxy_covers(list, "example.com"), "{list}");
        }
        assert!(no_proxy_covers("192.0.2.1", "192.0.2.1"));
        assert!(!no_proxy_covers("92.0.2.1", "192.0.2.1"));
    }
}
