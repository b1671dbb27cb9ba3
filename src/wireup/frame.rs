//! Messages on a byte stream: a length, then the message in postcard's encoding.

use crate::sys::interrupts::restarting;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

const HEADER: usize = size_of::<u32>();
const LONGEST: usize = 64 << 20;
const MOST_DESCRIPTORS: usize = 4;

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut frame = postcard::to_extend(message, vec![0; HEADER]).expect("messages are plain data");
    let length = (frame.len() - HEADER) as u32;
    frame[..HEADER].copy_from_slice(&length.to_le_bytes());
    frame
}

fn length(header: [u8; HEADER]) -> io::Result<usize> {
    match u32::from_le_bytes(header) as usize {
        length @ ..=LONGEST => Ok(length),
        length => Err(io::Error::other(format!("a message of {length} bytes is over the limit of {LONGEST}"))),
    }
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    postcard::from_bytes(body).map_err(|cause| io::Error::other(format!("a message is malformed: {cause}")))
}

/// Takes the first message out of the bytes received so far, if all of it is there.
pub fn take<T: DeserializeOwned>(received: &mut Vec<u8>) -> io::Result<Option<T>> {
    let Some((&header, rest)) = received.split_first_chunk() else { return Ok(None) };
    let Some(body) = rest.get(..length(header)?) else { return Ok(None) };
    let message = decode(body)?;
    received.drain(..HEADER + body.len());
    Ok(Some(message))
}

/// Sends a message and open descriptors. Unlike `write`, it never raises SIGPIPE.
pub fn send(socket: &UnixStream, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    send_bytes(socket, &encode(message), descriptors)
}

pub fn send_bytes(socket: &UnixStream, bytes: &[u8], descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let descriptors: Vec<RawFd> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let mut sent = 0;
    while sent < bytes.len() {
        let rights = (sent == 0 && !descriptors.is_empty()).then(|| ControlMessage::ScmRights(&descriptors));
        let rest = [IoSlice::new(&bytes[sent..])];
        sent +=
            restarting(|| sendmsg::<()>(socket.as_raw_fd(), &rest, rights.as_slice(), MsgFlags::MSG_NOSIGNAL, None))?;
    }
    Ok(())
}

/// Waits for a message and the descriptors that come with it, which close on exec.
pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut header = [0; HEADER];
    let (received, descriptors) = restarting(|| receive_start(socket, &mut header))?;
    socket.read_exact(&mut header[received..])?;
    let mut body = vec![0; length(header)?];
    socket.read_exact(&mut body)?;
    Ok((decode(&body)?, descriptors))
}

fn receive_start(socket: &UnixStream, into: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
    let mut space = nix::cmsg_space!([RawFd; MOST_DESCRIPTORS]);
    let mut into = [IoSliceMut::new(into)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut into, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let mut descriptors = Vec::new();
    // The kernel cuts the list short when the process may open no more.
    for control in message.cmsgs().map_err(|_| nix::Error::EMFILE)? {
        if let ControlMessageOwned::ScmRights(rights) = control {
            // SAFETY: the kernel has just made these descriptors for us.
            descriptors.extend(rights.into_iter().map(|raw| unsafe { OwnedFd::from_raw_fd(raw) }));
        }
    }
    Ok((message.bytes, descriptors))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_taken_whole_however_they_arrive() {
        let (mut received, mut messages) = (Vec::new(), Vec::new());
        for byte in [encode(&"one"), encode(&""), encode(&"three")].concat() {
            received.push(byte);
            messages.extend(take::<String>(&mut received).unwrap());
        }
        assert_eq!(messages, ["one", "", "three"]);
    }

    #[test]
    fn an_absurd_length_is_refused_at_once() {
        assert!(take::<String>(&mut vec![0xff; HEADER]).unwrap_err().to_string().contains("over the limit"));
    }
}
