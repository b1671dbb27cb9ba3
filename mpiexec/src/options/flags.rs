//! Every flag, under the names that Open MPI and MPICH give it.

use super::parameters::{self, unset_inherited};
use super::parsed::{Action, Label, Options};
use super::values::{assign, bind_to, count, map_by, one_of, seconds, set, split_assignment, words};
use crate::loader::Abi;
use crate::login::Starter;
use crate::placement::{Order, hosts};
use anyhow::Result;
use starling::wireup::protocol::{App, Hint, HintKind};
use std::ffi::{OsStr, OsString};

pub struct Flag {
    /// Each may be typed with one dash or two. `--help` shows the first two.
    pub names: &'static [&'static str],
    pub values: &'static [&'static str],
    /// Empty for a flag that `--help` leaves out.
    pub help: &'static str,
    /// Whether, with these values, it is passed over with a notice.
    pub is_ignored: fn(&[OsString]) -> bool,
    pub apply: Apply,
}

type Apply = fn(&mut Options, &mut App, &[OsString]) -> Result<()>;

const fn flag(names: &'static [&str], values: &'static [&str], help: &'static str, apply: Apply) -> Flag {
    Flag { names, values, help, is_ignored: |_| false, apply }
}

/// It asks for what happens anyway.
const fn needless(names: &'static [&str], values: &'static [&str]) -> Flag {
    flag(names, values, "", |_, _, _| Ok(()))
}

const fn ignored(names: &'static [&str], values: &'static [&str]) -> Flag {
    Flag { is_ignored: |_| true, ..needless(names, values) }
}

fn place(app: &mut App, flag: &str, kind: HintKind, value: &OsStr) -> Result<()> {
    app.placement.push(Hint { key: flag.into(), kind, value: value.into() });
    Ok(())
}

#[rustfmt::skip]
pub const FLAGS: &[Flag] = &[
    flag(&["-n", "-np", "-c"], &["N"], "Start N ranks of this program (default: one for each slot)",
        |_, app, values| set(&mut app.ranks, count(&values[0])?)),
    flag(&["-wdir", "-wd"], &["DIR"], "Start this program in DIR",
        |_, app, values| set(&mut app.directory, Some(values[0].clone().into()))),
    flag(&["-path"], &["DIRS"], "Look for this program in DIRS before PATH",
        |_, app, values| set(&mut app.path, values[0].clone())),
    flag(&["-env"], &["NAME", "VALUE"], "Set a variable for this program",
        |_, app, values| assign(&mut app.environment, &values[0], &values[1])),
    flag(&["-genv"], &["NAME", "VALUE"], "Set a variable for all programs",
        |options, _, values| assign(&mut options.environment, &values[0], &values[1])),
    flag(&["-x"], &["NAME[=VALUE]"], "The same; the whole environment is passed on in any case",
        |options, app, values| match split_assignment(&values[0]) {
            Some((name, value)) if options.apps.is_empty() => assign(&mut options.environment, name, value),
            Some((name, value)) => assign(&mut app.environment, name, value),
            None => Ok(()),
        }),
    flag(&["-configfile", "--app"], &["FILE"], "Read programs and their options from FILE, one on each line",
        |options, _, values| set(&mut options.sections_file, Some(values[0].clone().into()))),
    flag(&["--abi"], &["NAME"], "Load standard, openmpi or mpich first; none leaves the loader alone",
        |options, _, values| set(&mut options.abi, one_of(&values[0], &Abi::NAMES)?)),

    flag(&["--host", "-H", "-hosts"], &["NAME[:N],..."], "Run on these hosts, which have N slots (default 1)",
        |_, app, values| {
            hosts::parse_list(&values[0].to_string_lossy())?;
            place(app, "--host", HintKind::Hosts, &values[0])
        }),
    flag(&["--hostfile", "-f", "-machinefile", "-machine"], &["FILE"], "The same, from lines of NAME, NAME:N or NAME slots=N",
        |options, app, values| {
            // A later program's file is its own. It also serves those that have none, if it is the first.
            if !options.apps.is_empty() {
                place(app, "--hostfile", HintKind::Hostfile, &values[0])?;
            }
            if options.apps.is_empty() || options.mapping.hosts.is_none() {
                options.mapping.hosts = Some(hosts::read_file(values[0].as_ref())?);
            }
            Ok(())
        }),
    flag(&["--default-hostfile"], &["FILE"], "",
        |options, _, values| set(&mut options.mapping.default_file, values[0].clone())),
    flag(&["-ppn", "-N", "-npernode", "-perhost"], &["N"], "Give every host N slots",
        |options, _, values| set(&mut options.mapping.ranks_per_host, count(&values[0])?)),
    flag(&["-pernode"], &[], "",
        |options, _, _| set(&mut options.mapping.ranks_per_host, 1)),
    flag(&["--map-by"], &["POLICY"], "slot (default), node, socket, numa, core or ppr:N:node; may end in :PE=N",
        |options, _, values| map_by(options, &values[0])),
    flag(&["--rank-by"], &["POLICY"], "",
        |options, _, values| set(&mut options.mapping.rank_by, Order::parse(&values[0].to_string_lossy())?)),
    flag(&["--bind-to"], &["PART"], "none (default), hwthread, core, numa or socket",
        |options, _, values| bind_to(options, &values[0])),
    flag(&["-launcher", "-bootstrap"], &["NAME"], "Reach hosts with ssh, or with slurm (default within an allocation)",
        |options, _, values| set(&mut options.login.starter, one_of(&values[0], &[("ssh", Starter::Ssh), ("slurm", Starter::Srun)])?)),
    flag(&["-launcher-exec", "-bootstrap-exec"], &["COMMAND"], "",
        |options, _, values| {
            unset_inherited(options, "STARLING_SSH");
            set(&mut options.login.command, words(&values[0])?)
        }),
    flag(&["-bootstrap-exec-args", "-launcher-exec-args"], &["ARGUMENTS"], "",
        |options, _, values| set(&mut options.login.arguments, words(&values[0])?)),
    flag(&["-iface"], &["NAME"], "",
        |options, _, values| assign(&mut options.environment, "STARLING_TCP_INTERFACES", &values[0])),
    Flag { is_ignored: |values| !parameters::is_honoured(&values[0].to_string_lossy()),
        ..flag(&["--mca", "--gmca", "--omca", "--prtemca", "--pmixmca"], &["NAME", "VALUE"], "",
        |options, _, values| parameters::set(options, &values[0].to_string_lossy(), &values[1])) },
    flag(&["--tune"], &["FILE,..."], "",
        |options, _, values| {
            options.parameter_files.extend(values[0].to_string_lossy().split(',').map(Into::into));
            Ok(())
        }),

    flag(&["--stdin"], &["0|none"], "Which rank reads the standard input",
        |options, _, values| set(&mut options.has_no_input, one_of(&values[0], &[("0", false), ("none", true)])?)),
    flag(&["-l", "-prepend-rank"], &[], "Start each line of output with [RANK]",
        |options, _, _| set(&mut options.label, Label::Rank)),
    flag(&["--tag-output"], &[], "Start each line of output with [JOB,RANK]<STREAM>:",
        |options, _, _| set(&mut options.label, Label::JobRankAndStream)),
    flag(&["--timeout"], &["SECONDS"], "End the job after this long, with status 124",
        |options, _, values| set(&mut options.timeout, seconds(&values[0])?)),
    flag(&["--grace"], &["SECONDS"], "Give the ranks this long to end after SIGTERM, SIGINT or SIGHUP (default 30)",
        |options, _, values| set(&mut options.grace, seconds(&values[0])?.unwrap_or_default())),
    flag(&["--keep-deadlocked"], &[], "Report a deadlock, but leave the job running for a debugger",
        |options, _, _| set(&mut options.keeps_deadlocked, true)),
    flag(&["--check"], &[], "Find errors in the use of MPI that happen to do no harm in this run",
        |options, _, _| set(&mut options.check, true)),
    flag(&["--profile"], &["FILE"], "Write where the time and the data went to FILE.html or FILE.json",
        |options, _, values| set(&mut options.profile, Some(values[0].clone().into()))),

    flag(&["--info"], &[], "Show the installation, what this machine allows, and the settings",
        |options, _, _| set(&mut options.action, Action::Info)),
    flag(&["--version", "-V"], &[], "Show the version",
        |options, _, _| set(&mut options.action, Action::Version)),
    flag(&["--help", "-h"], &[], "Show this",
        |options, _, _| set(&mut options.action, Action::Help)),

    needless(&["--oversubscribe", "--allow-run-as-root", "--use-hwthread-cpus", "--quiet", "-q"], &[]),
    needless(&["-genvall", "-envall"], &[]),
    needless(&["-genvlist", "-envlist"], &["NAMES"]),
    ignored(&["--prefix"], &["VALUE"]),
    ignored(&["--report-bindings", "--display-map", "--display-allocation", "-print-rank-map"], &[]),
];
