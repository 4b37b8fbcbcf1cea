//! A pseudo-terminal of lyx's own, for machines without tmux, and the socket on which people view it.

use std::io::{self, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use portable_pty::{MasterPty, PtySize};
use sys::{IoContext, Result, fs};

use crate::log::{self, Recorder};
use crate::viewer::{self, Input};
use crate::{COLUMNS, ROWS};

const WHAT: &str = "a pseudo-terminal";
/// A viewer that takes nothing for this long is dropped, so that it cannot hold up the agent.
const VIEWER_LIMIT: Duration = Duration::from_secs(2);

pub(crate) struct Pty {
    line: Line,
    socket: PathBuf,
}

#[derive(Clone)]
struct Line {
    shared: Arc<Mutex<Shared>>,
    /// Written on a thread, since the agent may be slow to read.
    input: mpsc::Sender<Vec<u8>>,
}

struct Shared {
    emulator: vt100::Parser,
    viewers: Vec<UnixStream>,
    master: Box<dyn MasterPty + Send>,
}

impl Pty {
    pub fn open(folder: &Path, command: &mut Command) -> Result<(Self, Recorder)> {
        let size = PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() };
        let master =
            portable_pty::native_pty_system().openpty(size).map_err(io::Error::other).cannot("open", WHAT)?.master;
        let device = master.tty_name().ok_or(io::ErrorKind::NotFound).cannot("name", WHAT)?;
        let output = master.try_clone_reader().map_err(io::Error::other).cannot("read", WHAT)?;
        let mut keyboard = master.take_writer().map_err(io::Error::other).cannot("write to", WHAT)?;
        sys::process::give_terminal(command.env("TERM", "xterm-256color"), &device)?;

        let socket = viewer::socket_of(folder)?;
        fs::remove_file(&socket)?;
        let listener = UnixListener::bind(&socket).cannot("listen on", &socket)?;
        let (input, typed) = mpsc::channel::<Vec<u8>>();
        let shared = Arc::new(Mutex::new(Shared { emulator: log::emulator(), viewers: Vec::new(), master }));
        let line = Line { shared, input };
        let served = line.clone();
        let shown = line.clone();
        std::thread::spawn(move || typed.iter().try_for_each(|bytes| keyboard.write_all(&bytes)));
        std::thread::spawn(move || {
            for (viewer, line) in listener.incoming().map_while(Result::ok).zip(std::iter::repeat(served)) {
                std::thread::spawn(move || line.serve(viewer));
            }
        });
        Ok((Self { line, socket }, Recorder::start(folder, || Ok(output), move |bytes| shown.show(bytes))))
    }

    pub fn screen(&self) -> String {
        self.line.lock().emulator.screen().contents()
    }

    pub fn paste(&self, text: &str) -> Result<()> {
        let is_bracketed = self.line.lock().emulator.screen().bracketed_paste();
        self.write(if is_bracketed { format!("\x1b[200~{text}\x1b[201~") } else { text.to_owned() }.into_bytes())
    }

    pub fn write(&self, bytes: Vec<u8>) -> Result<()> {
        self.line.input.send(bytes).map_err(|_| io::ErrorKind::BrokenPipe).cannot("write to", WHAT)
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.socket);
    }
}

impl Line {
    fn show(&self, bytes: &[u8]) {
        let mut shared = self.lock();
        shared.emulator.process(bytes);
        shared.viewers.retain_mut(|viewer| {
            viewer.write_all(bytes).inspect_err(|_| drop(viewer.shutdown(std::net::Shutdown::Both))).is_ok()
        });
    }

    fn serve(&self, viewer: UnixStream) -> io::Result<()> {
        viewer.set_write_timeout(Some(VIEWER_LIMIT))?;
        let mut newcomer = Some(viewer.try_clone()?);
        for input in serde_json::Deserializer::from_reader(BufReader::new(viewer)).into_iter() {
            match input? {
                Input::Keys(bytes) => drop(self.input.send(bytes)),
                Input::Size { rows, columns } => {
                    let mut shared = self.lock();
                    shared.emulator.screen_mut().set_size(log::length(rows), log::length(columns));
                    shared
                        .master
                        .resize(PtySize { rows, cols: columns, ..PtySize::default() })
                        .map_err(io::Error::other)?;
                    if let Some(mut viewer) = newcomer.take() {
                        viewer.write_all(&shared.emulator.screen().state_formatted().into_bytes())?;
                        shared.viewers.push(viewer);
                    }
                }
            }
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
