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

use sys::{IoContext, Machine, Result, Variables};

use self::destinations::Destination;
pub(crate) use self::destinations::destinations;
pub(crate) use self::relay::relay;
use self::serve::{Rules, Stream};
use crate::policy::Reach;

const VARIABLES: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];

/// It serves on threads of this process, until that ends.
pub(crate) struct Proxy {
    socket: PathBuf,
    port: u16,
    /// The ports of this machine that are listed. Programs reach those without a proxy.
    local_ports: Vec<u16>,
}

impl Proxy {
    pub fn start(machine: &Machine, folder: &Path, allowed: Vec<Destination>) -> Result<Self> {
        let local_ports = allowed.iter().filter_map(Destination::local_port).collect();
        let rules = Arc::new(Rules::new(machine, allowed));
        let socket = folder.join("proxy");
        let by_path = UnixListener::bind(&socket).cannot("listen on", &socket)?;
        let by_port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).cannot("open", "a port for the proxy")?;
        let port = by_port.local_addr().cannot("open", "a port for the proxy")?.port();
        serve_each(rules.clone(), move || by_path.accept().map(|(stream, _)| stream));
        serve_each(rules, move || by_port.accept().map(|(stream, _)| stream));
        Ok(Self { socket, port, local_ports })
    }

    pub fn reach(&self) -> Reach {
        Reach::Proxy { socket: self.socket.clone(), port: self.port, local_ports: self.local_ports.clone() }
    }

    pub fn set_variables(&self, variables: &mut Variables) {
        VARIABLES.iter().for_each(|name| variables.set(name, format!("http://127.0.0.1:{}", self.port)));
        ["NO_PROXY", "no_proxy"].iter().for_each(|name| variables.set(name, "localhost,127.0.0.1,::1"));
        variables.set("NODE_USE_ENV_PROXY", "1");
    }

    /// Java reads none of the usual variables.
    pub fn java_options(&self) -> String {
        let of = |scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={}", self.port);
        format!("{} {} -Daether.connector.http.useSystemProperties=true", of("http"), of("https"))
    }
}

fn serve_each<S: Stream>(rules: Arc<Rules>, accept: impl Fn() -> std::io::Result<S> + Send + 'static) {
    std::thread::spawn(move || {
        for client in std::iter::repeat_with(accept).flatten() {
            let rules = rules.clone();
            // A connection that breaks is the business of its two ends.
            std::thread::spawn(move || rules.serve(client).ok());
        }
    });
}
