//! PMI-1, as Hydra and `srun --mpi=pmi2` serve it: lines of `name=value` fields on an inherited socket.

use super::at_exit;
use crate::error::{Doing, Result};
use crate::sys::stdio;
use crate::wireup::frame;
use crate::wireup::inherited::InheritedSocket;
use crate::wireup::launcher::{Identity, Launcher};
use crate::{ensure, error};
use std::io::{BufRead, BufReader, Read};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

const TALKING: &str = "talking PMI to the launcher";
const LONGEST_LINE: u64 = 8192;
/// Hydra's limit of 1024 holds for a whole line too.
const BYTES_PER_VALUE: usize = 256;
/// Ends each piece of a value but the last, and the last.
const MORE: char = '+';
const END: char = '.';

pub struct Pmi {
    socket: Mutex<BufReader<UnixStream>>,
    store: String,
    rank: u32,
}

/// The socket in `PMI_FD`, which from now on closes on exec. A rank's child has the variable but not the socket.
pub fn inherited_socket() -> Option<UnixStream> {
    let descriptor: RawFd = std::env::var("PMI_FD").ok()?.parse().ok()?;
    InheritedSocket::unclaimed_at(descriptor)?.claim();
    // SAFETY: a socket of that number which has come through exec is the launcher's, left for the MPI library to own.
    Some(unsafe { UnixStream::from_raw_fd(descriptor) })
}

/// Whether `PMI_FD` is still as our `mpiexec` set it. A launcher below that one may have chosen the same number.
pub fn is_variable_for(own: InheritedSocket) -> bool {
    variable("PMI_FD").is_ok_and(|descriptor| descriptor as RawFd == own.descriptor)
        && InheritedSocket::unclaimed_at(own.descriptor).is_none_or(|socket| socket == own)
}

impl Pmi {
    pub fn connect(socket: UnixStream) -> Result<(Arc<dyn Launcher>, Identity)> {
        let (pmi, identity) = Pmi::greet(socket, variable("PMI_RANK")?, variable("PMI_SIZE")?)?;
        let pmi = Arc::new(pmi);
        let leaving = pmi.clone();
        at_exit::set(move || drop(leaving.ask("finalize", "finalize_ack")));
        Ok((pmi, identity))
    }

    fn greet(socket: UnixStream, rank: u32, size: u32) -> Result<(Pmi, Identity)> {
        ensure!(rank < size, Other, "PMI_RANK is {rank}, but PMI_SIZE is {size}");
        let mut pmi = Pmi { socket: Mutex::new(BufReader::new(socket)), store: String::new(), rank };
        pmi.ask("init pmi_version=1 pmi_subversion=1", "response_to_init")?;
        pmi.store = pmi.ask("get_my_kvsname", "my_kvsname")?.field("kvsname")?;
        // Both are -1 where the launcher does not know.
        let appnum: i32 = pmi.ask("get_appnum", "appnum")?.field("appnum")?;
        let universe_size: i32 = pmi.ask("get_universe_size", "universe_size")?.field("size")?;
        let [appnum, universe_size] = [appnum, universe_size].map(|number| number.max(0) as u32);
        Ok((pmi, Identity { rank, size, appnum, universe_size: universe_size.max(size) }))
    }

    fn ask(&self, command: &str, expected: &str) -> Result<Answer> {
        let mut socket = self.socket.lock().unwrap();
        frame::send_bytes(socket.get_ref(), format!("cmd={command}\n").as_bytes(), &[]).doing(TALKING)?;
        let mut line = String::new();
        socket.by_ref().take(LONGEST_LINE).read_line(&mut line).doing(TALKING)?;
        let verb = command.split(' ').next().unwrap_or_default();
        ensure!(line.ends_with('\n'), Other, "the launcher gave no whole answer to PMI's {verb}");
        let answer = Answer(line);
        let succeeded = answer.text("cmd") == Some(expected) && answer.text("rc").is_none_or(|code| code == "0");
        ensure!(succeeded, Other, "the launcher answered PMI's {verb} with {:?}", answer.0.trim_end());
        Ok(answer)
    }

    fn address(&self, rank: u32, key: &str, piece: usize) -> String {
        format!("kvsname={} key=starling-{key}-{rank}-{piece}", self.store)
    }
}

fn variable(name: &str) -> Result<u32> {
    let text = std::env::var(name).unwrap_or_default();
    text.parse().map_err(|_| error!(Other, "PMI_FD is set, but {name} is {text:?} and not a number"))
}

/// Launchers differ in the order and presence of fields.
struct Answer(String);

impl Answer {
    fn text(&self, name: &str) -> Option<&str> {
        self.0.split_whitespace().find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
    }

    fn field<T: FromStr>(&self, name: &str) -> Result<T> {
        let value = self.text(name).and_then(|text| text.parse().ok());
        value.ok_or_else(|| error!(Other, "the launcher's PMI answer {:?} has no valid {name}", self.0.trim_end()))
    }
}

impl Launcher for Pmi {
    fn publish(&self, key: &str, value: &[u8]) -> Result<()> {
        let last = value.len() / BYTES_PER_VALUE;
        for piece in 0..=last {
            let bytes = value.chunks(BYTES_PER_VALUE).nth(piece).unwrap_or_default();
            let (address, mark) = (self.address(self.rank, key, piece), if piece == last { END } else { MORE });
            self.ask(&format!("put {address} value={}{mark}", hex::encode(bytes)), "put_result")?;
        }
        Ok(())
    }

    fn fence(&self) -> Result<()> {
        self.ask("barrier_in", "barrier_out").map(drop)
    }

    fn lookup(&self, rank: u32, key: &str) -> Result<Vec<u8>> {
        let mut value = Vec::new();
        for piece in 0.. {
            let mut text: String =
                self.ask(&format!("get {}", self.address(rank, key, piece)), "get_result")?.field("value")?;
            let mark = text.pop().filter(|mark| [MORE, END].contains(mark));
            let bytes = mark.and(hex::decode(text).ok());
            value.extend(bytes.ok_or_else(|| error!(Other, "the launcher has damaged the {key} of rank {rank}"))?);
            if mark == Some(END) {
                break;
            }
        }
        Ok(value)
    }

    fn abort(&self, code: i32, message: &str) {
        stdio::complain(message);
        stdio::await_reading();
        let command = format!("cmd=abort exitcode={code}\n");
        // If the launcher is gone, so is the job.
        let _ = frame::send_bytes(self.socket.lock().unwrap().get_ref(), command.as_bytes(), &[]);
    }

    fn set_active(&self, active: bool) -> Result<()> {
        at_exit::set_active(active);
        Ok(())
    }

    fn can_be_rejoined(&self) -> bool {
        false
    }

    fn release(&self) {
        at_exit::stop_waiting();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    const HYDRA: &str = "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\ncmd=my_kvsname kvsname=kvs_1\n\
        cmd=appnum appnum=1\ncmd=universe_size size=-1\ncmd=barrier_out\n\
        cmd=get_result rc=0 msg=success value=0102+\ncmd=get_result rc=0 msg=success value=ff.\n";

    /// Joins, fences and looks one value up, with a launcher that says all this and no more.
    fn converse(answers: &[u8]) -> Result<(Identity, Vec<u8>)> {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        theirs.write_all(answers).and_then(|()| theirs.shutdown(std::net::Shutdown::Write)).unwrap();
        let (pmi, identity) = Pmi::greet(ours, 1, 3)?;
        pmi.fence()?;
        Ok((identity, pmi.lookup(0, "key")?))
    }

    #[test]
    fn fields_may_come_in_any_order_or_not_at_all() {
        let expected = (Identity { rank: 1, size: 3, appnum: 1, universe_size: 3 }, vec![1, 2, 255]);
        let reversed = HYDRA.lines().map(|line| line.split(' ').rev().collect::<Vec<_>>().join("  ") + " \n").collect();
        for answers in [HYDRA.to_string(), reversed, HYDRA.replace(" rc=0", "")] {
            assert_eq!(converse(answers.as_bytes()).unwrap(), expected);
        }
    }

    #[test]
    fn a_refusal_is_quoted() {
        let error = converse(HYDRA.replace("rc=0 msg=success", "rc=-1 msg=not_found").as_bytes()).unwrap_err();
        assert!(error.to_string().contains("PMI's get with \"cmd=get_result rc=-1 msg=not_found"), "{error}");
    }

    #[test]
    fn damaged_answers_give_errors_that_name_the_launcher() {
        for mut random in crate::fuzz::seeds(0..3000).map(fastrand::Rng::with_seed) {
            let mut answers = HYDRA.as_bytes().to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..=answers.len());
                let cut = at..answers.len().min(at + random.usize(..6));
                let noise = [vec![random.u8(..)], vec![b'='], vec![b'\n'], vec![b'9'; 9000], vec![]];
                answers.splice(cut, random.choice(noise).unwrap());
            }
            if let Err(error) = converse(&answers) {
                assert!(error.to_string().contains("the launcher"), "{error}");
            }
        }
    }
}
