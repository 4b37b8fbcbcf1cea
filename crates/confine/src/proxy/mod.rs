//! The one way out of a closed network: an HTTP proxy that connects only to listed hosts.
//!
//! `destinations` makes the list, `serve` answers one connection, and `relay` leads to the proxy from inside a sandbox
//! that has a network of its own.

mod destinations;
mod relay;
mod serve;

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sys::{EnvChanges, IoContext, Machine, Result};

use self::destinations::AllowedDestination;
pub(crate) use self::destinations::destinations;
pub(crate) use self::relay::relay;
use self::serve::{DuplexStream, ProxyRules};
use crate::policy::NetworkAccess;

/// The variables by which programs find a proxy.
const VARIABLES: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];

/// A running HTTP proxy that connects a sandboxed agent only to the hosts on an allowlist.
///
/// It serves on threads of this process, until the process ends.
pub(crate) struct AllowlistProxy {
    /// The Unix socket on which it listens, for a sandbox that has a network of its own.
    socket: PathBuf,
    /// The TCP port on which it listens, on localhost.
    port: u16,
    /// The ports of this machine that are on the allowlist. Programs connect to those without using a proxy.
    local_ports: Vec<u16>,
}

impl AllowlistProxy {
    /// Starts a proxy for the `allowed` destinations, with its socket in `folder`.
    pub fn start(machine: &Machine, folder: &Path, allowed: Vec<AllowedDestination>) -> Result<Self> {
        let local_ports = allowed.iter().filter_map(AllowedDestination::local_port).collect();
        let rules = Arc::new(ProxyRules::new(machine, allowed));
        let socket = folder.join("proxy");
        let by_path = UnixListener::bind(&socket).cannot("listen on", &socket)?;
        let by_port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).cannot("open", "a port for the proxy")?;
        let port = by_port.local_addr().cannot("open", "a port for the proxy")?.port();
        serve_each(rules.clone(), move || by_path.accept().map(|(stream, _)| stream));
        serve_each(rules, move || by_port.accept().map(|(stream, _)| stream));
        Ok(Self { socket, port, local_ports })
    }

    /// Returns the network access of a program behind this proxy.
    pub fn reach(&self) -> NetworkAccess {
        NetworkAccess::Proxy { socket: self.socket.clone(), port: self.port, local_ports: self.local_ports.clone() }
    }

    /// Points a program's proxy variables at this proxy.
    pub fn set_variables(&self, variables: &mut EnvChanges) {
        VARIABLES.iter().for_each(|name| variables.set(name, format!("http://127.0.0.1:{}", self.port)));
        ["NO_PROXY", "no_proxy"].iter().for_each(|name| variables.set(name, "localhost,127.0.0.1,::1"));
        variables.set("NODE_USE_ENV_PROXY", "1");
    }

    /// Returns the options that point Java at this proxy, since Java reads none of the usual variables.
    pub fn java_options(&self) -> String {
        let of = |scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={}", self.port);
        format!("{} {} -Daether.connector.http.useSystemProperties=true", of("http"), of("https"))
    }
}

fn serve_each<S: DuplexStream>(rules: Arc<ProxyRules>, accept: impl Fn() -> std::io::Result<S> + Send + 'static) {
    std::thread::spawn(move || {
        for client in std::iter::repeat_with(accept).flatten() {
            let rules = rules.clone();
            // The client and the server notice a broken connection themselves, so the error is dropped.
            std::thread::spawn(move || rules.serve(client).ok());
        }
    });
}
