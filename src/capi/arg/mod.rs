//! The kinds of arguments, which `src/capi/mod.rs` lists. Every pointer from the program is followed here.

mod array;
mod buffer;
mod call_mode;
mod callback;
mod extra_state;
mod out;
pub mod passed_on;
mod rank;
mod raw;
mod scalar;
mod status;
mod text;

pub use super::handle::Handle;
pub use super::value::{Name, Param, Value};
pub use array::*;
pub use buffer::*;
pub use call_mode::*;
pub use callback::*;
pub use extra_state::ExtraState;
pub use out::*;
pub use rank::*;
pub use raw::{Arg, Form, Later, Raw};
pub use scalar::*;
pub use status::*;
pub use text::*;
