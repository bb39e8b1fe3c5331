//! How a process finds the collector and gets its pool.
//!
//! The socket has an abstract name, so it leaves no file behind and vanishes with the collector.
//! A process connects, asks, maps the pool and closes everything again: it keeps no descriptor
//! that the program could close, or be surprised by.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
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

/// A connection that does not send this only wanted to know that the collector lives.
const REQUEST: &[u8] = b"P";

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

/// Gets a pool from the collector of that name.
pub fn connect(name: &[u8]) -> io::Result<Link> {
    let address = SocketAddrUnix::new_abstract_name(name)?;
    let socket = open(SocketFlags::empty())?;
    sockopt::set_socket_timeout(&socket, Timeout::Send, Some(TIMEOUT))?;
    retry_on_intr(|| net::connect(&socket, &address))?;
    check_peer(&socket)?;
    retry_on_intr(|| net::send(&socket, REQUEST, SendFlags::NOSIGNAL))?;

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
    Ok(Link::new(pool, move || is_listening(&address)))
}

/// Only a refusal counts as death: a stopped collector, or a lack of descriptors here, does not.
fn is_listening(address: &SocketAddrUnix) -> bool {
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
        let name = format!(
            "wavescope-{:016x}",
            RandomState::new().hash_one(std::process::id())
        );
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

/// A process that has connected.
pub struct Visitor(OwnedFd);

impl Visitor {
    /// The process's pid if it asks for a pool; `None` if it only checked that we live.
    pub fn request(&self) -> io::Result<Option<Pid>> {
        let pid = check_peer(&self.0)?;
        let mut request = [0];
        retry_on_intr(|| net::recv(&self.0, &mut request, RecvFlags::empty()))?;
        Ok((request == REQUEST).then_some(pid))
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
                &[IoSlice::new(REQUEST)],
                &mut control,
                SendFlags::NOSIGNAL,
            )
        })?;
        Ok(pool)
    }
}
