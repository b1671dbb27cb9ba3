//! The command line. Its grammar (single-dash words, flags with two values, `:`) is the one that MPI job scripts use.

mod directives;
mod flags;
mod help;
mod parameters;
mod parsed;
mod policies;

pub use help::{help, manual};
pub use parsed::{Action, Format, Options};

use crate::placement::hosts;
use crate::text_file;
use crate::values::{self, split_assignment};
use anyhow::{Context, Result, bail, ensure};
use flags::FLAGS;
use starling::settings::suggestion;
use starling::wireup::protocol::{App, HintKind};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

const NO_PROGRAM: &str = "no program to run; try mpiexec --help";

/// What holds before any flag is read.
pub fn from_environment() -> Result<Options> {
    let mut options = Options::default();
    parameters::read_environment(&mut options)?;
    Ok(options)
}

pub fn parse(words: &[OsString]) -> Result<Options> {
    let mut options = from_environment()?;
    if let Some(limit) = std::env::var_os("MPIEXEC_TIMEOUT") {
        options.timeout = values::seconds(&limit).context("MPIEXEC_TIMEOUT")?;
    }
    parse_sections(words, &mut options, false)?;
    if let Some(file) = options.sections_file.take() {
        parse_file(&file, &mut options).with_context(|| file.display().to_string())?;
    }
    ensure!(options.action != Action::Run || !options.apps.is_empty(), NO_PROGRAM);
    options.mapping.local_slots = options.binding.local_slots();
    let mut defaults = std::mem::take(&mut options.defaults);
    // Without a list for all, the hosts named beside `-configfile`, or else the first program's, become that list.
    for app in [&mut defaults].into_iter().chain(options.apps.first_mut()) {
        if options.mapping.hosts.is_none() && !app.placement.is_empty() {
            let lists = app.placement.extract_if(.., |hint| hint.kind == HintKind::Hosts);
            let lists: Vec<_> = lists.map(|hint| hint.value.to_string_lossy().into_owned()).collect();
            options.mapping.hosts = Some(hosts::parse_list(&lists.join(","))?);
        }
    }
    options.apps.iter_mut().for_each(|app| fill_in(app, &defaults));
    Ok(options)
}

fn parse_sections(words: &[OsString], options: &mut Options, is_in_file: bool) -> Result<()> {
    // In a file the end of a line parts programs already, and a colon there adds nothing.
    for section in words.split(|word| word == ":").filter(|section| !(is_in_file && section.is_empty())) {
        let mut words = section.iter().cloned().peekable();
        let mut app = App::default();
        while let Some(word) = words.next_if(|word| word.as_bytes().starts_with(b"-")).filter(|word| word != "--") {
            parse_flag(&word, &mut words, options, &mut app)?;
            for file in std::mem::take(&mut options.parameter_files) {
                parse_parameters(&file, options).with_context(|| format!("--tune: {}", file.display()))?;
            }
        }
        match words.next() {
            _ if options.action != Action::Run => break,
            Some(program) => options.apps.push(App { program, arguments: words.collect(), ..app }),
            // In a file, only the lines before the first program may hold flags alone, as in Intel MPI.
            None if options.sections_file.is_some() || is_in_file && options.apps.is_empty() && app.ranks.is_none() => {
                fill_in(&mut options.defaults, &app)
            }
            None => bail!(NO_PROGRAM),
        }
    }
    Ok(())
}

/// Gives `app` what it lacks and `defaults` has.
fn fill_in(app: &mut App, defaults: &App) {
    let App { ranks, directory, path, environment, clears_environment, placement, .. } = defaults.clone();
    app.ranks = app.ranks.or(ranks);
    app.directory = app.directory.take().or(directory);
    app.path = app.path.take().or(path);
    app.environment.splice(..0, environment);
    app.clears_environment |= clears_environment;
    if app.placement.is_empty() {
        app.placement = placement;
    }
}

/// Open MPI's `--tune`: lines of `NAME = VALUE`, or of the flags `--mca` and `-x`.
fn parse_parameters(file: &Path, options: &mut Options) -> Result<()> {
    for line in text_file::read(file)?.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        if let Some((name, value)) = line.split_once('=').filter(|_| !line.starts_with('-')) {
            let mut words = [name.trim(), value.trim().trim_matches('"')].into_iter().map(OsString::from);
            parse_flag("--mca".as_ref(), &mut words, options, &mut App::default())?;
            continue;
        }
        let mut words = values::words(line.as_ref())?.into_iter().map(OsString::from);
        while let Some(word) = words.next() {
            let mut app = App::default();
            parse_flag(&word, &mut words, options, &mut app)?;
            fill_in(&mut options.defaults, &app);
        }
    }
    ensure!(options.parameter_files.is_empty(), "this file cannot name another");
    Ok(())
}

/// The standard's `-configfile`: a line for each program, with comments and continued lines.
fn parse_file(file: &Path, options: &mut Options) -> Result<()> {
    let mut lines = vec![Vec::new()];
    for line in text_file::read_bytes(file)?.split(|&byte| byte == b'\n').map(with_plain_spaces) {
        let continued = line.trim_ascii_end().strip_suffix(b"\\").filter(|_| !line.trim_ascii().starts_with(b"#"));
        lines.last_mut().expect("there is one from the start").extend(continued.unwrap_or(&line).iter().chain(b" "));
        lines.extend(continued.is_none().then(Vec::new));
    }
    for line in &lines {
        let unclosed = || format!("a quotation is not closed in {:?}", OsStr::from_bytes(line));
        let words = shlex::bytes::split(line).with_context(unclosed)?;
        if !words.is_empty() {
            parse_sections(&words.into_iter().map(OsString::from_vec).collect::<Vec<_>>(), options, true)?;
            ensure!(options.sections_file.is_none(), "this file cannot name another");
        }
    }
    Ok(())
}

/// No-break spaces come with text that is pasted from a page. Within quotation marks they are meant.
fn with_plain_spaces(line: &[u8]) -> Vec<u8> {
    let (mut plain, mut quote) = (Vec::new(), None);
    for &byte in line {
        match byte {
            b'"' | b'\'' if quote.is_none_or(|open| open == byte) => quote = quote.xor(Some(byte)),
            0xa0 if quote.is_none() && plain.pop_if(|last| *last == 0xc2).is_some() => {
                plain.push(b' ');
                continue;
            }
            _ => {}
        }
        plain.push(byte);
    }
    plain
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
        bail!(
            "unknown option {name}{}",
            suggestion(&name, FLAGS.iter().filter(|flag| !flag.is_refused).flat_map(|flag| flag.names).copied())
        );
    };
    ensure!(!flag.is_refused, "{name} is not supported{}", flag.help.strip_prefix(flags::REFUSED).unwrap_or_default());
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
    if (flag.is_ignored)(&values) {
        options
            .ignored
            .push(values.iter().take(1).fold(name.into(), |text, value| format!("{text} {}", value.display())));
        return Ok(());
    }
    (flag.apply)(options, app, &values).context(name.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::placement::{Order, Quota};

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
        assert_eq!(options.mapping.quota, Some(Quota::per_host(2)));
        assert_eq!(options.binding.width, Some(4));
        assert_eq!(parsed("--map-by node --bind-to core:overload-allowed a").unwrap().mapping.map_by, Order::Host);
        assert_eq!(
            parsed("--bind-to none --map-by slot:pe=2 --map-by :OVERSUBSCRIBE a").unwrap().binding.width,
            Some(2)
        );
    }

    #[test]
    fn mistakes_are_named() {
        for (line, message) in [
            ("--hostfil x a", "unknown option --hostfil; did you mean --hostfile?"),
            ("--cpu-quota 2 a", "unknown option --cpu-quota"),
            ("--xml a", "--xml is not supported"),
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
    fn no_two_flags_have_one_name() {
        let mut names: Vec<_> =
            FLAGS.iter().flat_map(|flag| flag.names).map(|name| name.trim_start_matches('-')).collect();
        names.sort();
        assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    }

    #[test]
    fn help_fits_a_screen_or_two() {
        assert!(help().lines().count() <= 60 && help().lines().all(|line| line.len() <= 110), "{}", help());
    }
}
