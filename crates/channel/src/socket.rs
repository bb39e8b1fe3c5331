//! How a process finds the collector and gets its pool.
//!
//! The socket has an abstract name, so it leaves no file behind and vanishes with the collector.
//! A process connects, asks, maps the pool and closes everything again: it keeps no descriptor
//! that the program could close, or be surprised by.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use rustix::process::{Pid, geteuid};

use crate::{Link, Pool};

/// The environment variable that holds the socket's name.
pub const VARIABLE: &str = "WAVESCOPE_COLLECTOR";

/// How long either side waits for the other.
const TIMEOUT: Duration = Duration::from_secs(20);

/// A connection that sends neither of these only wanted to know that the collector lives.
const POOL: &[u8] = b"P";
const SNAPSHOT: &[u8] = b"S";

fn open(flags: SocketFlags) -> io::Result<OwnedFd> {
    let flags = flags | SocketFlags::CLOEXEC;
    Ok(net::socket_with(
        AddressFamily::UNIX,
        SocketType::STREAM,
        flags,
        None,
    )?)
}

/// Checks that the other end is this user's, bounds all waiting on it, and returns its pid.
fn check_peer(socket: impl AsFd) -> io::Result<Pid> {
    sockopt::set_socket_timeout(&socket, Timeout::Recv, Some(TIMEOUT))?;
    let peer = sockopt::socket_peercred(&socket)?;
    if peer.uid != geteuid() {
        return Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            "it belongs to another user",
        ));
    }
    Ok(peer.pid)
}

fn ask(address: &SocketAddrUnix, request: &[u8]) -> io::Result<OwnedFd> {
    let socket = open(SocketFlags::empty())?;
    sockopt::set_socket_timeout(&socket, Timeout::Send, Some(TIMEOUT))?;
    retry_on_intr(|| net::connect(&socket, address))?;
    check_peer(&socket)?;
    retry_on_intr(|| net::send(&socket, request, SendFlags::NOSIGNAL))?;
    Ok(socket)
}

/// What the name of the collector in a process begins with.
fn prefix(pid: u32) -> String {
    format!("wavescope-{pid}-")
}

/// The name of the collector that runs in a process, if one does.
pub fn name_of_collector(pid: u32) -> Option<String> {
    let (sockets, prefix) = (std::fs::read("/proc/net/unix").ok()?, prefix(pid));
    let sockets = String::from_utf8_lossy(&sockets);
    let mut names = wavescope_system::machine::abstract_sockets(&sockets);
    names.find(|name| name.starts_with(&prefix)).map(Into::into)
}

/// Gives the trace that a flight recorder holds. Any other collector sends nothing.
pub fn ask_for_snapshot(name: &str) -> io::Result<UnixStream> {
    Ok(ask(
        &SocketAddrUnix::new_abstract_name(name.as_bytes())?,
        SNAPSHOT,
    )?
    .into())
}

/// Gets a pool from the collector of that name.
pub fn connect(name: &[u8]) -> io::Result<Link> {
    let address = SocketAddrUnix::new_abstract_name(name)?;
    let socket = ask(&address, POOL)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC;
    retry_on_intr(|| {
        net::recvmsg(
            &socket,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            flags,
        )
    })?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    let pool = Pool::map(file.ok_or_else(|| io::Error::other("it gave no shared memory"))?)?;
    Ok(Link::new(pool, move || is_bound(&address)))
}

/// Whether the collector of that name lives.
pub fn is_listening(name: &str) -> bool {
    SocketAddrUnix::new_abstract_name(name.as_bytes()).is_ok_and(|address| is_bound(&address))
}

/// Only a refusal counts as death: a stopped collector, or a lack of descriptors here, does not.
fn is_bound(address: &SocketAddrUnix) -> bool {
    let Ok(socket) = open(SocketFlags::NONBLOCK) else {
        return true;
    };
    net::connect(&socket, address) != Err(Errno::CONNREFUSED)
}

/// The collector's socket.
pub struct Listener {
    socket: OwnedFd,
    name: String,
}

impl Listener {
    /// Listens under a name that no other collector has.
    pub fn bind() -> io::Result<Self> {
        use std::hash::{BuildHasher, RandomState};
        let pid = std::process::id();
        let name = format!("{}{:016x}", prefix(pid), RandomState::new().hash_one(pid));
        let socket = open(SocketFlags::empty())?;
        net::bind(
            &socket,
            &SocketAddrUnix::new_abstract_name(name.as_bytes())?,
        )?;
        net::listen(&socket, 4096)?;
        Ok(Self { socket, name })
    }

    /// What processes need to find in [`VARIABLE`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Waits for a connection. `None` after [`Listener::shut_down`].
    pub fn accept(&self) -> io::Result<Option<Visitor>> {
        match retry_on_intr(|| net::accept_with(&self.socket, SocketFlags::CLOEXEC)) {
            Ok(socket) => Ok(Some(Visitor(socket))),
            Err(Errno::INVAL) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Refuses further connections, and wakes [`Listener::accept`].
    pub fn shut_down(&self) {
        let _ = net::shutdown(&self.socket, net::Shutdown::Both);
    }
}

/// What a [`Visitor`] wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// A pool for this process.
    Pool(Pid),
    /// The trace that a flight recorder holds.
    Snapshot,
    /// It only checked that we live.
    Nothing,
}

/// A process that has connected.
pub struct Visitor(OwnedFd);

impl Visitor {
    /// Fails if the process is another user's.
    pub fn request(&self) -> io::Result<Request> {
        let pid = check_peer(&self.0)?;
        let mut request = [0];
        retry_on_intr(|| net::recv(&self.0, &mut request, RecvFlags::empty()))?;
        Ok(match &request[..] {
            POOL => Request::Pool(pid),
            SNAPSHOT => Request::Snapshot,
            _ => Request::Nothing,
        })
    }

    /// The connection, to send a snapshot on.
    pub fn into_stream(self) -> io::Result<UnixStream> {
        sockopt::set_socket_timeout(&self.0, Timeout::Send, Some(TIMEOUT))?;
        Ok(self.0.into())
    }

    /// Makes a pool of about `bytes`, and gives it to the process.
    pub fn grant(self, bytes: usize) -> io::Result<Pool> {
        let (pool, file) = Pool::create(bytes)?;
        let files = [file.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        retry_on_intr(|| {
            net::sendmsg(
                &self.0,
                &[IoSlice::new(POOL)],
                &mut control,
                SendFlags::NOSIGNAL,
            )
        })?;
        Ok(pool)
    }
}
