//! The constants of files, as kinds of argument.

use crate::abi;
use crate::capi::arg::{Name, Value};
use starling::error::Result;
use starling::io::{Amode, Whence};
use starling::{bail, ensure};

const MODES: [(i32, Amode); 9] = [
    (abi::MPI_MODE_RDONLY, Amode::RDONLY),
    (abi::MPI_MODE_WRONLY, Amode::WRONLY),
    (abi::MPI_MODE_RDWR, Amode::RDWR),
    (abi::MPI_MODE_CREATE, Amode::CREATE),
    (abi::MPI_MODE_EXCL, Amode::EXCL),
    (abi::MPI_MODE_DELETE_ON_CLOSE, Amode::DELETE_ON_CLOSE),
    (abi::MPI_MODE_UNIQUE_OPEN, Amode::UNIQUE_OPEN),
    (abi::MPI_MODE_SEQUENTIAL, Amode::SEQUENTIAL),
    (abi::MPI_MODE_APPEND, Amode::APPEND),
];

/// C: int
impl Value for Amode {
    fn decode(bits: i64, name: Name) -> Result<Amode> {
        let amode: Amode = MODES.iter().filter(|(bit, _)| bits as i32 & bit != 0).map(|(_, mode)| *mode).collect();
        ensure!(amode.encode() == bits, Amode, "{name} is {bits:#x}, which has bits that are no mode of a file");
        Ok(amode)
    }

    fn encode(self) -> i64 {
        MODES.iter().filter(|(_, mode)| self.contains(*mode)).map(|(bit, _)| i64::from(*bit)).sum()
    }
}

/// C: int
impl Value for Whence {
    fn decode(bits: i64, name: Name) -> Result<Whence> {
        match bits as i32 {
            abi::MPI_SEEK_SET => Ok(Whence::Start),
            abi::MPI_SEEK_CUR => Ok(Whence::Current),
            abi::MPI_SEEK_END => Ok(Whence::End),
            _ => bail!(Arg, "{name} is {bits}, which is none of the MPI_SEEK_ constants"),
        }
    }

    fn encode(self) -> i64 {
        i64::from(match self {
            Whence::Start => abi::MPI_SEEK_SET,
            Whence::Current => abi::MPI_SEEK_CUR,
            Whence::End => abi::MPI_SEEK_END,
        })
    }
}
