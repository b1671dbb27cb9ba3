//! Every flag, under the names that Open MPI and MPICH give it.

use super::parameters::{self, unset_inherited};
use super::parsed::{Action, Label, Options};
use super::policies::{bind_memory, bind_to, intel_binding, map_by};
use super::values::{assign, count, one_of, seconds, set, split_assignment, words};
use crate::binding::lists::Cores;
use crate::loader::Abi;
use crate::login::Starter;
use crate::placement::{Order, hosts, rank_file};
use anyhow::Result;
use starling::wireup::protocol::{App, Hint, HintKind};
use std::ffi::{OsStr, OsString};

pub struct Flag {
    /// Each may be typed with one dash or two. `--help` shows the first two.
    pub names: &'static [&'static str],
    pub values: &'static [&'static str],
    pub help: &'static str,
    /// Whether `--help` shows it. The manual page shows all.
    pub is_common: bool,
    /// Whether, with these values, it is passed over with a notice.
    pub is_ignored: fn(&[OsString]) -> bool,
    pub apply: Apply,
}

type Apply = fn(&mut Options, &mut App, &[OsString]) -> Result<()>;

const fn flag(names: &'static [&str], values: &'static [&str], help: &'static str, apply: Apply) -> Flag {
    Flag { names, values, help, is_common: true, is_ignored: |_| false, apply }
}

const fn rare(names: &'static [&str], values: &'static [&str], help: &'static str, apply: Apply) -> Flag {
    Flag { is_common: false, ..flag(names, values, help, apply) }
}

/// It asks for what happens anyway.
const fn needless(names: &'static [&str], values: &'static [&str]) -> Flag {
    rare(names, values, "Accepted, and never needed", |_, _, _| Ok(()))
}

const fn ignored(names: &'static [&str], values: &'static [&str]) -> Flag {
    Flag { help: "Ignored, with a notice", is_ignored: |_| true, ..needless(names, values) }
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
    rare(&["--default-hostfile"], &["FILE"], "The hostfile for when no flag or batch system names hosts",
        |options, _, values| set(&mut options.mapping.default_file, values[0].clone())),
    flag(&["-ppn", "-N", "-npernode", "-perhost", "-grr"], &["N"], "Give every host N slots",
        |options, _, values| set(&mut options.mapping.ranks_per_host, count(&values[0])?)),
    rare(&["-pernode"], &[], "Give every host one slot",
        |options, _, _| set(&mut options.mapping.ranks_per_host, 1)),
    flag(&["--map-by"], &["POLICY"], "Deal ranks by slot (default), node, a PART or ppr:N:PART; may end in :PE=N",
        |options, _, values| map_by(options, &values[0].to_string_lossy())),
    rare(&["--bynode", "-rr"], &[], "As --map-by node", |options, _, _| map_by(options, "node")),
    rare(&["--byslot"], &[], "As --map-by slot", |options, _, _| map_by(options, "slot")),
    rare(&["--bycore"], &[], "As --map-by core", |options, _, _| map_by(options, "core")),
    rare(&["--bysocket"], &[], "As --map-by socket", |options, _, _| map_by(options, "socket")),
    rare(&["--ppr"], &["N:PART"], "As --map-by ppr:N:PART",
        |options, _, values| map_by(options, &format!("ppr:{}", values[0].display()))),
    rare(&["--npersocket"], &["N"], "Start N ranks on each socket, bound to it",
        |options, _, values| map_by(options, &format!("ppr:{}:socket", count(&values[0])?)).and(bind_to(options, "socket"))),
    rare(&["--rank-by"], &["POLICY"], "Number the ranks by slot or by node",
        |options, _, values| set(&mut options.mapping.rank_by, Order::parse(&values[0].to_string_lossy())?)),
    flag(&["--rankfile", "-rf"], &["FILE"], "Place and bind by lines of: rank N=HOST slot=[SOCKET:]CORES",
        |options, _, values| set(&mut options.mapping.rank_file, rank_file::read(values[0].as_ref())?)),
    rare(&["--nolocal", "-skip-launch-node"], &[], "Start no rank on this host",
        |options, _, _| set(&mut options.mapping.avoids_this_host, true)),
    rare(&["--nooversubscribe"], &[], "Refuse more ranks than slots",
        |options, _, _| set(&mut options.mapping.keeps_to_slots, true)),
    rare(&["-rmk"], &["NAME"], "user takes no hosts from the environment; slurm, pbs, lsf and sge are found anyway",
        |options, _, values| set(&mut options.mapping.ignores_allocation,
            one_of(&values[0], &[("user", true), ("slurm", false), ("pbs", false), ("lsf", false), ("sge", false)])?)),
    flag(&["--bind-to"], &["PART"], "none, hwthread, core, l1cache, l2cache, l3cache, numa or socket",
        |options, _, values| bind_to(options, &values[0].to_string_lossy())),
    rare(&["--bind-to-core"], &[], "As --bind-to core", |options, _, _| bind_to(options, "core")),
    rare(&["--bind-to-socket"], &[], "As --bind-to socket", |options, _, _| bind_to(options, "socket")),
    rare(&["--bind-to-none"], &[], "As --bind-to none", |options, _, _| bind_to(options, "none")),
    rare(&["--cpus-per-proc", "--cpus-per-rank"], &["N"], "Bind each rank to N cores",
        |options, _, values| set(&mut options.binding.width, count(&values[0])?)),
    rare(&["--cpu-set", "--cpu-list"], &["CORES"], "Keep the ranks of each host to these cores, such as 0,2-5",
        |options, _, values| set(&mut options.binding.within, Cores::parse(&values[0].to_string_lossy())?)),
    rare(&["--use-hwthread-cpus"], &[], "Count hardware threads in place of cores, in lists and in PE=N",
        |options, _, _| set(&mut options.binding.counts_threads, true)),
    rare(&["-binding"], &["NAME=VALUE;..."], "Bind by Intel MPI's pin, cell, map, order and domain",
        |options, _, values| intel_binding(options, &values[0].to_string_lossy())),
    rare(&["-membind"], &["POLICY"], "Take memory from NUMA nodes by bind:NODES, interleave:NODES or firsttouch",
        |options, _, values| bind_memory(options, &values[0].to_string_lossy())),
    flag(&["--report-bindings", "--display-map", "-print-rank-map"], &[], "Show each rank's host, CPUs and threads",
        |options, _, _| set(&mut options.binding.is_reported, true)),
    flag(&["-launcher", "-bootstrap"], &["NAME"], "Reach hosts with ssh, or with slurm (default within an allocation)",
        |options, _, values| set(&mut options.login.starter, one_of(&values[0], &[("ssh", Starter::Ssh), ("slurm", Starter::Srun)])?)),
    rare(&["-launcher-exec", "-bootstrap-exec"], &["COMMAND"], "The command in place of ssh or srun",
        |options, _, values| {
            unset_inherited(options, "STARLING_SSH");
            set(&mut options.login.command, words(&values[0])?)
        }),
    rare(&["-bootstrap-exec-args", "-launcher-exec-args"], &["ARGUMENTS"], "More arguments for that command",
        |options, _, values| set(&mut options.login.arguments, words(&values[0])?)),
    rare(&["-iface"], &["NAME"], "Keep TCP to this network interface",
        |options, _, values| assign(&mut options.environment, "STARLING_TCP_INTERFACES", &values[0])),
    Flag { is_ignored: |values| !parameters::is_honoured(&values[0].to_string_lossy()),
        ..rare(&["--mca", "--gmca", "--omca", "--prtemca", "--pmixmca"], &["NAME", "VALUE"],
        "Ignored with a notice, unless it says where ranks run, how to log in or which network to use",
        |options, _, values| parameters::set(options, &values[0].to_string_lossy(), &values[1])) },
    rare(&["--tune", "-am"], &["FILE,..."], "Read such parameters from files",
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
    flag(&["--suppressions"], &["FILE"], "As --check, but pass over the findings that FILE lists",
        |options, _, values| { options.suppressions.push(values[0].clone().into()); set(&mut options.check, true) }),
    flag(&["--trace"], &["FILE"], "Write a timeline of the calls and messages to FILE.json, for Perfetto",
        |options, _, values| set(&mut options.trace, Some(values[0].clone().into()))),
    flag(&["--profile"], &["FILE"], "Write where the time and the data went to FILE.html or FILE.json",
        |options, _, values| set(&mut options.profile, Some(values[0].clone().into()))),

    flag(&["--info"], &[], "Show the installation, what this machine allows, and the settings",
        |options, _, _| set(&mut options.action, Action::Info)),
    flag(&["--version", "-V"], &[], "Show the version",
        |options, _, _| set(&mut options.action, Action::Version)),
    flag(&["--help", "-h"], &[], "Show this",
        |options, _, _| set(&mut options.action, Action::Help)),

    needless(&["--oversubscribe", "--allow-run-as-root", "--quiet", "-q"], &[]),
    needless(&["-genvall", "-envall"], &[]),
    needless(&["-genvlist", "-envlist"], &["NAMES"]),
    ignored(&["--prefix"], &["VALUE"]),
    ignored(&["--display-allocation"], &[]),
];
