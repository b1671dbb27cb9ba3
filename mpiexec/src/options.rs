//! The command line. Its grammar (single-dash words, flags with two values, `:`) is the one that MPI job scripts use.

use anyhow::{Context, Result, anyhow, bail, ensure};
use starling::settings::suggestion;
use starling::wireup::protocol::App;
use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Action {
    #[default]
    Run,
    Help,
    Version,
}

/// How a line of output shows which rank wrote it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    Rank,
    JobRankAndStream,
}

#[derive(Debug, Default)]
pub struct Options {
    pub action: Action,
    pub apps: Vec<App>,
    /// For the ranks of all programs, spawned ones too.
    pub environment: Vec<(OsString, OsString)>,
    pub label: Option<Label>,
    pub timeout: Option<Duration>,
    /// Flags of other libraries that were passed over.
    pub ignored: Vec<String>,
}

struct Flag {
    /// Each may be typed with one dash or two.
    names: &'static [&'static str],
    values: &'static [&'static str],
    /// Empty for a flag that `--help` leaves out.
    help: &'static str,
    apply: Apply,
}

type Apply = fn(&mut Options, &mut App, &[OsString]) -> Result<()>;

const fn flag(names: &'static [&str], values: &'static [&str], help: &'static str, apply: Apply) -> Flag {
    Flag { names, values, help, apply }
}

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    flag(&["-n", "-np"], &["N"], "Start N ranks of this program (default: one for each slot)",
        |_, app, values| set(&mut app.ranks, count(&values[0])?)),
    flag(&["-wdir", "-wd"], &["DIR"], "Start this program in DIR",
        |_, app, values| set(&mut app.directory, values[0].clone().into())),
    flag(&["-path"], &["DIRS"], "Look for this program in DIRS before PATH",
        |_, app, values| set(&mut app.path, values[0].clone())),
    flag(&["-env"], &["NAME", "VALUE"], "Set a variable for this program",
        |_, app, values| assign(&mut app.environment, &values[0], &values[1])),
    flag(&["-genv"], &["NAME", "VALUE"], "Set a variable for all programs",
        |options, _, values| assign(&mut options.environment, &values[0], &values[1])),
    flag(&["-x"], &["NAME[=VALUE]"], "The same; the whole environment is passed on in any case",
        |options, app, values| match split_assignment(&values[0]) {
            Some((name, value)) if options.apps.is_empty() => {
                assign(&mut options.environment, name, value)
            }
            Some((name, value)) => assign(&mut app.environment, name, value),
            None => Ok(()),
        }),
    flag(&["-l", "-prepend-rank"], &[], "Start each line of output with [RANK]",
        |options, _, _| set(&mut options.label, Label::Rank)),
    flag(&["--tag-output"], &[], "Start each line of output with [JOB,RANK]<STREAM>:",
        |options, _, _| set(&mut options.label, Label::JobRankAndStream)),
    flag(&["--timeout"], &["SECONDS"], "End the job after this long, with status 124",
        |options, _, values| seconds(&values[0]).map(|limit| options.timeout = limit)),
    flag(&["--version", "-V"], &[], "Show the version",
        |options, _, _| act(options, Action::Version)),
    flag(&["--help", "-h"], &[], "Show this",
        |options, _, _| act(options, Action::Help)),
    // These ask for what happens anyway.
    flag(&["--oversubscribe", "--allow-run-as-root", "--use-hwthread-cpus", "-genvall", "-envall", "--quiet", "-q"], &[], "",
        |_, _, _| Ok(())),
    flag(&["-genvlist", "-envlist"], &["NAMES"], "", |_, _, _| Ok(())),
    flag(&["--mca", "--gmca", "--omca", "--prtemca", "--pmixmca"], &["NAME", "VALUE"], "", |options, _, values| {
        options.ignored.push(format!("--mca {}", values[0].display()));
        Ok(())
    }),
];

fn set<T>(option: &mut Option<T>, value: T) -> Result<()> {
    *option = Some(value);
    Ok(())
}

fn act(options: &mut Options, action: Action) -> Result<()> {
    options.action = action;
    Ok(())
}

fn count(value: &OsStr) -> Result<u32> {
    let count = value.to_string_lossy().trim().parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| anyhow!("{value:?} is not a whole number from 1 up"))
}

/// Zero means no limit.
fn seconds(value: &OsStr) -> Result<Option<Duration>> {
    let seconds: u32 =
        value.to_string_lossy().trim().parse().map_err(|_| anyhow!("{value:?} is not a whole number"))?;
    Ok((seconds > 0).then(|| Duration::from_secs(seconds.into())))
}

fn assign(environment: &mut Vec<(OsString, OsString)>, name: &OsStr, value: &OsStr) -> Result<()> {
    ensure!(!name.is_empty(), "the variable has no name");
    environment.push((name.into(), value.into()));
    Ok(())
}

fn split_assignment(word: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let at = word.as_bytes().iter().position(|&byte| byte == b'=')?;
    Some((OsStr::from_bytes(&word.as_bytes()[..at]), OsStr::from_bytes(&word.as_bytes()[at + 1..])))
}

pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Options> {
    let words: Vec<OsString> = words.collect();
    ensure!(!words.is_empty(), "no program to run; try mpiexec --help");
    let mut options = Options::default();
    for section in words.split(|word| word == ":") {
        let mut words = section.iter().cloned().peekable();
        let mut app = App::default();
        while let Some(word) = words.next_if(|word| word.as_bytes().starts_with(b"-")).filter(|word| word != "--") {
            parse_flag(&word, &mut words, &mut options, &mut app)?;
        }
        if options.action != Action::Run {
            break;
        }
        app.program = words.next().context("no program to run; try mpiexec --help")?;
        app.arguments = words.collect();
        options.apps.push(app);
    }
    Ok(options)
}

fn parse_flag(
    word: &OsStr,
    rest: &mut impl Iterator<Item = OsString>,
    options: &mut Options,
    app: &mut App,
) -> Result<()> {
    let (name, attached) = split_assignment(word).map_or((word, None), |(name, value)| (name, Some(value)));
    let name = name.to_string_lossy();
    let is_typed = |known: &&str| known.trim_start_matches('-') == name.trim_start_matches('-');
    let Some(flag) = FLAGS.iter().find(|flag| flag.names.iter().any(is_typed)) else {
        bail!("unknown option {name}{}", suggestion(&name, FLAGS.iter().flat_map(|flag| flag.names).copied()));
    };
    ensure!(attached.is_none() || !flag.values.is_empty(), "{name} takes no value");
    let mut words = attached.map(OsString::from).into_iter().chain(rest);
    let mut values = Vec::new();
    while values.len() < flag.values.len() {
        let word = words.next().with_context(|| format!("{name} needs {}", flag.values.join(" ")))?;
        match split_assignment(&word) {
            // Hydra also takes a name and its value as one word.
            Some((name, value)) if flag.values.len() - values.len() == 2 => values.extend([name.into(), value.into()]),
            _ => values.push(word),
        }
    }
    (flag.apply)(options, app, &values).context(name.into_owned())
}

pub fn help() -> String {
    let mut text = "Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...\n\n\
        Runs programs as one MPI job on Starling MPI. Rank 0 reads the standard input.\n\
        The first rank to fail ends the job, with that rank's status.\n\n"
        .to_string();
    for flag in FLAGS.iter().filter(|flag| !flag.help.is_empty()) {
        let _ = writeln!(text, "  {:29} {}", format!("{} {}", flag.names.join(", "), flag.values.join(" ")), flag.help);
    }
    text += "\n--oversubscribe and --allow-run-as-root are accepted and never needed; --mca is ignored.\n\nSettings:\n";
    for setting in starling::settings::ALL {
        let _ = writeln!(text, "  {:29} {}", setting.name, setting.accepts());
    }
    text
}
