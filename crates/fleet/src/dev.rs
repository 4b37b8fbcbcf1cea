//! A fleet on one machine, for trying it out: Temporal's development server on loopback, and some workers.

use std::fs::File;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use scheduler::fleet::FleetMember;
use sys::{Error, ErrorCode, IoContext, Result, TerminationSignal, fs, process};

/// The time between two checks that the child processes are alive.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long to wait for the server to listen before the workers are started anyway.
const SERVER_START_TIMEOUT: Duration = Duration::from_secs(60);

/// The running processes of `lyx fleet dev`: Temporal's development server and some workers, all on this machine.
/// Dropping it ends them.
pub struct DevFleet {
    /// The server's host and port.
    pub address: String,
    /// The folder that has the server's database, the workers' hubs, and the logs.
    pub folder: PathBuf,
    /// Each process, with the path of its log: first the server, and then the workers.
    children: Vec<(PathBuf, Child)>,
}

impl DevFleet {
    /// Starts the server on `port`, and then `workers` workers, each of which runs up to `jobs` tasks in its own clone
    /// of the hub `member`.
    pub fn start(member: &FleetMember, port: u16, workers: u16, jobs: u16) -> Result<Self> {
        let FleetMember { machine, hub, .. } = member;
        let program = machine.find_program("temporal").ok_or_else(|| {
            Error::new(ErrorCode::MissingProgram, "Temporal's command line, `temporal`, is not installed")
                .hint("brew install temporal, or: conda install -c conda-forge temporalio-cli")
                .hint("or see https://docs.temporal.io/cli")
        })?;
        let is_listening = || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
        if is_listening() {
            return Err(Error::new(ErrorCode::Busy, format!("something listens on port {port} already"))
                .hint("give another --port"));
        }
        member.catch_up()?;
        let folder = hub.root.with_file_name(format!("{}-fleet", fs::name_of(&hub.root)));
        fs::make_folder(&folder)?;
        let mut dev = Self { address: format!("127.0.0.1:{port}"), folder, children: Vec::new() };

        let mut server = process::command(program);
        server.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &port.to_string()]);
        server
            .args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"])
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        dev.spawn("temporal", server.arg("--db-filename").arg(dev.folder.join("temporal.db")))?;
        let start = Instant::now();
        while !is_listening() && start.elapsed() < SERVER_START_TIMEOUT {
            dev.require_all_alive()?;
            std::thread::sleep(POLL_INTERVAL);
        }
        let weft = hub.weft_url()?.map(|url| url.to_string()).unwrap_or_default();
        for name in (1..=workers).map(|number| format!("worker-{number}")) {
            let mut worker = process::trusted_command(&machine.lyx);
            worker
                .args(["fleet", "worker", "--human", "--name", &name, "-j", &jobs.to_string(), "--into"])
                .arg(dev.folder.join(&name));
            // Settings for a real server must not reach this one.
            let settings = machine.variables.keys().filter(|name| name.as_encoded_bytes().starts_with(b"TEMPORAL_"));
            settings.fold(worker.args(["--", &weft]), Command::env_remove);
            dev.spawn(&name, worker.env("TEMPORAL_ADDRESS", &dev.address).env("TEMPORAL_CONFIG_FILE", "/dev/null"))?;
        }
        Ok(dev)
    }

    /// Blocks until a termination signal arrives, and then ends the processes. Fails if one of them ends before that.
    pub fn serve(mut self, termination: &TerminationSignal) -> Result<()> {
        while !termination.was_received() {
            self.require_all_alive()?;
            std::thread::sleep(POLL_INTERVAL);
        }
        log::warn!("the workers pause their tasks, and end");
        Ok(())
    }

    /// Starts `command`, with its output appended to the log `<name>.log`.
    fn spawn(&mut self, name: &str, command: &mut Command) -> Result<()> {
        let log = self.folder.join(format!("{name}.log"));
        let open = |log: &Path| File::options().create(true).append(true).open(log).cannot("write", log);
        let child = process::spawn(command.stdout(open(&log)?).stderr(open(&log)?))?;
        self.children.push((log, child));
        Ok(())
    }

    /// Fails, with the last lines of its log, if one of the processes has ended.
    fn require_all_alive(&mut self) -> Result<()> {
        let Some(index) = self.children.iter_mut().position(|(_, child)| !matches!(child.try_wait(), Ok(None))) else {
            return Ok(());
        };
        let (log, _) = self.children.remove(index);
        let said = sys::text::last_lines(&fs::read_tail(&log, 4096)?, 4);
        Err(Error::new(ErrorCode::Fleet, format!("a process of the fleet has ended:\n{said}"))
            .hint(format!("see {}", log.display())))
    }
}

/// Ends the workers before the server, since they hand their tasks back to the server.
impl Drop for DevFleet {
    fn drop(&mut self) {
        let (server, workers) = self.children.split_at_mut_checked(1).unwrap_or_default();
        for group in [workers, server] {
            group.iter().for_each(|(_, child)| process::terminate(child));
            group.iter_mut().for_each(|(_, child)| drop(child.wait()));
        }
    }
}
