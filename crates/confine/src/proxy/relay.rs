//! Forwarding ports inside a sandbox that has a network of its own to the proxy outside it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use sys::{IoContext, Result};

use super::serve::{copy_both_ways, tunnel};

/// Listens on threads of this process, and forwards connections to the proxy's `socket`. `port` leads to the proxy
/// itself, and each of `local_ports` to the same port of the real machine.
pub(crate) fn relay(socket: &Path, port: u16, local_ports: &[u16]) -> Result<()> {
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).cannot("open", "a port for the proxy")?;
    forward(proxy, socket.to_owned(), None);
    for port in local_ports {
        // A port may be listed twice, and a kernel may lack IPv6.
        let addresses = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
        for listener in addresses.into_iter().filter_map(|address| TcpListener::bind((address, *port)).ok()) {
            forward(listener, socket.to_owned(), Some(*port));
        }
    }
    Ok(())
}

/// Forwards each connection of `listener` to the proxy, and through it to `local_port` if there is one.
fn forward(listener: TcpListener, socket: PathBuf, local_port: Option<u16>) {
    let serve = move |client: TcpStream, socket: PathBuf| -> io::Result<()> {
        let mut proxy = UnixStream::connect(socket)?;
        local_port.map(|port| tunnel(&mut proxy, &format!("localhost:{port}"), None)).transpose()?;
        copy_both_ways(client, proxy)
    };
    std::thread::spawn(move || {
        for (client, socket) in listener.incoming().flatten().zip(std::iter::repeat(socket)) {
            std::thread::spawn(move || serve(client, socket).ok());
        }
    });
}
