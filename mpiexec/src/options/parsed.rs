//! What the command line asks for.

use crate::binding::Binding;
use crate::loader::Abi;
use crate::login::Login;
use crate::placement::Mapping;
use starling::wireup::protocol::App;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Default)]
pub struct Options {
    pub action: Action,
    pub apps: Vec<App>,
    /// A file that holds more apps.
    pub sections_file: Option<PathBuf>,
    /// What flags that precede no program say, as beside `-configfile`. It serves every program that says nothing else.
    pub defaults: App,
    /// Open MPI's files of parameters, which have yet to be read.
    pub parameter_files: Vec<PathBuf>,
    /// For the ranks of all programs, spawned ones too.
    pub environment: Vec<(OsString, OsString)>,
    pub abi: Abi,
    pub mapping: Mapping,
    pub binding: Binding,
    pub login: Login,
    pub has_no_input: bool,
    pub label: Option<Label>,
    pub timeout: Option<Duration>,
    pub grace: Option<Duration>,
    pub keeps_deadlocked: bool,
    pub check: bool,
    pub suppressions: Vec<PathBuf>,
    pub profile: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    /// Flags of other libraries that were passed over.
    pub ignored: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Action {
    #[default]
    Run,
    Help,
    Info,
    Version,
}

/// How a line of output shows which rank wrote it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    Rank,
    JobRankAndStream,
}
