//! `--help` and the manual page, both from the table of flags.

use super::flags::FLAGS;
use starling::settings;
use std::fmt::Write;

const USAGE: &str = "mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...";
const SUMMARY: &str = "Runs programs as one job on Starling MPI, whichever MPI library they were linked with.\n\
    Rank 0 reads the standard input. The first rank to fail ends the job, with that rank's status.";

pub fn help() -> String {
    let mut text = format!("Usage: {USAGE}\n\n{SUMMARY}\n\n");
    for flag in FLAGS.iter().filter(|flag| flag.is_common) {
        let names = flag.names[..flag.names.len().min(2)].join(", ");
        let _ = writeln!(text, "  {:29} {}", format!("{names} {}", flag.values.join(" ")), flag.help);
    }
    text += "\nMost flags of Open MPI, MPICH and Intel MPI work too: man mpiexec lists them.\n\nSettings:\n";
    for setting in settings::ALL {
        let _ = writeln!(text, "  {:29} {}", setting.name, setting.accepts());
    }
    text
}

/// In the format of man(7).
pub fn manual() -> String {
    let mut text = format!(
        ".TH MPIEXEC 1 \"\" \"Starling MPI {}\"\n.nh\n.ad l\n.SH NAME\nmpiexec, mpirun \\- run an MPI job\n\
         .SH SYNOPSIS\n{USAGE}\n.SH DESCRIPTION\n{SUMMARY}\n.SH OPTIONS\nEach may be typed with one dash or two.\n\
         A PART is hwthread, core, l1cache, l2cache, l3cache, numa or socket.\n\
         In a PATTERN, %r is the rank, %g its job, %h its host, %p that host's number and %t the time in seconds.\n",
        env!("CARGO_PKG_VERSION")
    );
    let entry =
        |name: &str, values: &str, help: &str| format!(".TP\n\\fB{name}\\fR {values}\n\\&{help}\n").replace('-', "\\-");
    text.extend(FLAGS.iter().map(|flag| entry(&flag.names.join(", "), &flag.values.join(" "), flag.help)));
    text += ".SH ENVIRONMENT\n";
    text.extend(settings::ALL.iter().map(|setting| entry(setting.name, &setting.accepts(), setting.help)));
    text
}
