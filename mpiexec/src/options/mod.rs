//! The command line. Its grammar (single-dash words, flags with two values, `:`) is the one that MPI job scripts use.

mod flags;
mod parsed;
mod values;

pub use parsed::{Action, Label, Options, Starter};

use crate::placement::hosts;
use crate::text_file;
use anyhow::{Context, Result, bail, ensure};
use flags::FLAGS;
use starling::settings::{self, suggestion};
use starling::wireup::protocol::App;
use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use values::split_assignment;

const NO_PROGRAM: &str = "no program to run; try mpiexec --help";

pub fn parse(words: &[OsString]) -> Result<Options> {
    let mut options = Options::default();
    if let Some(limit) = std::env::var_os("MPIEXEC_TIMEOUT") {
        options.timeout = values::seconds(&limit).context("MPIEXEC_TIMEOUT")?;
    }
    parse_sections(words, &mut options)?;
    if let Some(file) = options.sections_file.take() {
        parse_file(&file, &mut options).with_context(|| file.display().to_string())?;
    }
    ensure!(options.action != Action::Run || !options.apps.is_empty(), NO_PROGRAM);
    // The first program's hosts serve the others too, unless there is a list for all.
    if options.mapping.hosts.is_none()
        && let Some(list) = options.apps.first_mut().and_then(|app| app.hosts.take())
    {
        options.mapping.hosts = Some(hosts::parse_list(&list)?);
    }
    Ok(options)
}

fn parse_sections(words: &[OsString], options: &mut Options) -> Result<()> {
    for section in words.split(|word| word == ":") {
        let mut words = section.iter().cloned().peekable();
        let mut app = App::default();
        while let Some(word) = words.next_if(|word| word.as_bytes().starts_with(b"-")).filter(|word| word != "--") {
            parse_flag(&word, &mut words, options, &mut app)?;
        }
        if options.action != Action::Run || options.sections_file.is_some() && words.peek().is_none() {
            break;
        }
        app.program = words.next().context(NO_PROGRAM)?;
        app.arguments = words.collect();
        options.apps.push(app);
    }
    Ok(())
}

/// The standard's `-configfile`: a line for each program, with comments and continued lines.
fn parse_file(file: &Path, options: &mut Options) -> Result<()> {
    for line in text_file::read(file)?.replace("\\\n", " ").lines() {
        let words = shlex::split(line).with_context(|| format!("a quotation is not closed in {line:?}"))?;
        if !words.is_empty() {
            parse_sections(&words.into_iter().map(OsString::from).collect::<Vec<_>>(), options)?;
            ensure!(options.sections_file.is_none(), "this file cannot name another");
        }
    }
    Ok(())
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
    match flag.apply {
        Some(apply) => apply(options, app, &values).context(name.into_owned())?,
        None => options
            .ignored
            .push(values.iter().take(1).fold(name.into(), |text, value| format!("{text} {}", value.display()))),
    }
    Ok(())
}

pub fn help() -> String {
    let mut text = "Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...\n\n\
        Runs programs as one job on Starling MPI, whichever MPI library they were linked with.\n\
        Rank 0 reads the standard input. The first rank to fail ends the job, with that rank's status.\n\n"
        .to_string();
    for flag in FLAGS.iter().filter(|flag| !flag.help.is_empty()) {
        let names = flag.names[..flag.names.len().min(2)].join(", ");
        let _ = writeln!(text, "  {:29} {}", format!("{names} {}", flag.values.join(" ")), flag.help);
    }
    text += "\n--oversubscribe and --allow-run-as-root are accepted and never needed. --mca is ignored.\n\nSettings:\n";
    for setting in settings::ALL {
        let _ = writeln!(text, "  {:29} {}", setting.name, setting.accepts());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::topology::{Binding, Part};

    fn parsed(line: &str) -> Result<Options> {
        parse(&line.split_whitespace().map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn flags_belong_to_their_program_and_end_at_its_name() {
        let options = parsed("-np 2 -genv A=1=2 -env B 3 a -n 5 : --n=3 -x C=4 -- -b").unwrap();
        let [first, second] = &options.apps[..] else { panic!("{options:?}") };
        assert_eq!(options.environment, [("A".into(), "1=2".into())]);
        assert_eq!((first.ranks, &first.arguments), (Some(2), &vec!["-n".into(), "5".into()]));
        assert_eq!(first.environment, [("B".into(), "3".into())]);
        assert_eq!((second.ranks, &second.program), (Some(3), &"-b".into()));
        assert_eq!(second.environment, [("C".into(), "4".into())]);
    }

    #[test]
    fn mapping_policies_read_as_open_mpi_writes_them() {
        let options = parsed("--map-by ppr:2:node:PE=4:OVERSUBSCRIBE a").unwrap();
        assert_eq!(options.mapping.ranks_per_host, Some(2));
        assert_eq!(options.binding, Binding { to: Some(Part::Core), width: Some(4), across: None });
        assert!(parsed("--map-by node --bind-to core:overload-allowed a").unwrap().mapping.by_host);
        assert_eq!(
            parsed("--bind-to none --map-by slot:pe=2 --map-by :OVERSUBSCRIBE a").unwrap().binding.width,
            Some(2)
        );
    }

    #[test]
    fn mistakes_are_named() {
        for (line, message) in [
            ("--hostfil x a", "unknown option --hostfil; did you mean --hostfile?"),
            ("-n a", "-n: \"a\" is not a whole number from 1 up"),
            ("-n", "-n needs N"),
            ("-n 2 a :", NO_PROGRAM),
            ("--tag-output=1 a", "--tag-output takes no value"),
            (
                "--abi ompi a",
                "--abi: \"ompi\" is not one of auto, standard, openmpi, mpich, none; did you mean openmpi?",
            ),
        ] {
            assert_eq!(format!("{:#}", parsed(line).unwrap_err()), message);
        }
    }

    #[test]
    fn help_fits_a_screen_or_two() {
        assert!(help().lines().count() <= 60 && help().lines().all(|line| line.len() <= 110), "{}", help());
    }
}
