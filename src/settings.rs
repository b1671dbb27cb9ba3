//! The `STARLING_*` variables. One table feeds parsing, `mpiexec --info`, the tool interface and the manual.

use crate::error;
use crate::error::Result;
use crate::sys::copy::Stores;
use crate::sys::processor::Vendor;
use std::ffi::OsString;
use std::num::{NonZeroU16, NonZeroU32};
use std::ops::RangeInclusive;
use std::sync::OnceLock;

const PREFIX: &str = "STARLING_";

/// Not a setting: `mpiexec` uses it to tell a process which rank it is.
pub const TICKET_VARIABLE: &str = "STARLING_TICKET";

/// Not a setting either: it tells the compiler wrappers which ABI to build for.
const ABI_VARIABLE: &str = "STARLING_ABI";

/// A row reads `field: Type = default, "VARIABLE", "What it does.";`.
macro_rules! settings {
    ($($field:ident: $type:ty = $default:expr, $name:literal, $help:literal;)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub struct Settings {
            $(#[doc = $help] pub $field: $type,)*
        }

        pub static DEFAULTS: Settings = Settings { $($field: $default,)* };

        pub const ALL: &[Setting] = &[$(Setting {
            name: $name,
            help: $help,
            accepts: <$type>::accepts,
            words: <$type>::WORDS,
            show: |settings| settings.$field.show(),
            set: |settings, text| <$type>::parse(text).map(|value| settings.$field = value),
        },)*];
    };
}

settings! {
    btl: Option<Btl> = None, "STARLING_BTL",
        "Forces one transport. Unset, ranks use shared memory within a host, and RDMA or else TCP between hosts.";
    ranks_per_host: Option<NonZeroU32> = None, "STARLING_RANKS_PER_HOST",
        "Treats every N ranks as another host, to try a cluster's code paths on one machine.";
    coll: Option<Module> = None, "STARLING_COLL",
        "Forces one family of collective algorithms. Unset, each call's size and the ranks' placement decide.";
    reductions: Option<Reductions> = None, "STARLING_REDUCTIONS",
        "With invariant, a reduction gives the same bits wherever its ranks are. Unset, one of over 16 KiB that spans hosts combines each host first.";
    ssh: Option<String> = None, "STARLING_SSH",
        "The command with which mpiexec logs in to another host. Unset, ssh -x -o BatchMode=yes.";
    tcp_interfaces: Option<String> = None, "STARLING_TCP_INTERFACES",
        "The interfaces or subnets to listen on, as in eth0,10.1.0.0/16. Unset, all of them if the job spans machines.";
    tcp_ports: Option<Ports> = None, "STARLING_TCP_PORTS",
        "The ports to listen on, one for each rank of a host. Unset, the kernel picks them.";
    tcp_timeout: NonZeroU16 = NonZeroU16::new(30).unwrap(), "STARLING_TCP_TIMEOUT",
        "The seconds for which another host may be silent before the job ends.";
    caches: Option<Vendor> = None, "STARLING_CACHES",
        "Takes the tuning of shared memory for another processor. clusters and small-clusters mean amd; mesh and ice-lake mean intel. Unset, the processor decides.";
    stores: Option<Stores> = None, "STARLING_STORES",
        "Writes long payloads in shared memory through the caches, as for a near core, or past them, as for a far one. Unset, this is measured.";
}

/// A row of the table.
pub struct Setting {
    pub name: &'static str,
    pub help: &'static str,
    accepts: fn() -> String,
    pub words: &'static [&'static str],
    show: fn(&Settings) -> String,
    set: fn(&mut Settings, &str) -> Option<()>,
}

impl Setting {
    /// The values that it takes, in words.
    pub fn accepts(&self) -> String {
        (self.accepts)()
    }

    /// Its value as a user would type it; empty if it has none.
    pub fn value_in(&self, settings: &Settings) -> String {
        (self.show)(settings)
    }
}

/// The type of a setting.
trait Value: Sized {
    /// All the values, where they can be listed.
    const WORDS: &[&str] = &[];

    fn accepts() -> String {
        let (last, others) = Self::WORDS.split_last().expect("a type without words describes itself");
        format!("{} or {last}", others.join(", "))
    }

    fn parse(text: &str) -> Option<Self>;

    fn show(&self) -> String;
}

impl<T: Value> Value for Option<T> {
    const WORDS: &[&str] = T::WORDS;

    fn accepts() -> String {
        T::accepts()
    }

    fn parse(text: &str) -> Option<Self> {
        T::parse(text).map(Some)
    }

    fn show(&self) -> String {
        self.as_ref().map(T::show).unwrap_or_default()
    }
}

/// Makes a type with `FromStr` and `Display` the type of a setting.
macro_rules! plain_values {
    ($($type:ty: $accepts:literal,)*) => {$(
        impl Value for $type {
            fn accepts() -> String {
                $accepts.into()
            }

            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }

            fn show(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

plain_values! {
    NonZeroU16: "a whole number from 1 to 65535",
    NonZeroU32: "a whole number from 1 up",
    String: "text",
}

/// Makes an enum the type of a setting. The words are in the order of its variants.
macro_rules! worded_values {
    ($($type:ty: $($word:literal => $value:expr),+;)*) => {$(
        impl Value for $type {
            const WORDS: &[&str] = &[$($word),+];

            fn parse(text: &str) -> Option<Self> {
                Self::WORDS.iter().position(|word| word.eq_ignore_ascii_case(text)).map(|index| [$($value),+][index])
            }

            fn show(&self) -> String {
                Self::WORDS[[$($value),+].iter().position(|value| value == self).expect("each has a word")].into()
            }
        }
    )*};
}

worded_values! {
    Vendor: "generic" => Vendor::Other, "amd" => Vendor::Amd, "intel" => Vendor::Intel, "clusters" => Vendor::Amd,
        "small-clusters" => Vendor::Amd, "mesh" => Vendor::Intel, "ice-lake" => Vendor::Intel;
    Stores: "cached" => Stores::Cached, "non-temporal" => Stores::NonTemporal;
    Reductions: "by-host" => Reductions::ByHost, "invariant" => Reductions::Invariant;
    Btl: "sm" => Btl::Sm, "tcp" => Btl::Tcp, "ofi" => Btl::Ofi;
    Module: "direct" => Module::Direct, "direct-bulk" => Module::DirectBulk, "star" => Module::Star,
        "tree" => Module::Tree, "tree-bulk" => Module::TreeBulk, "hosts" => Module::Hosts;
}

/// A family of collective algorithms. A collective that has none in a family uses its nearest kin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Module {
    /// One round: whoever has data sends it to whoever needs it.
    Direct,
    /// Two direct rounds, with each rank in charge of one piece of a long vector.
    DirectBulk,
    /// Two rounds through rank 0.
    Star,
    /// A logarithmic number of rounds.
    Tree,
    /// For many ranks and much data: the fewest bytes on each link.
    TreeBulk,
    /// Inside each host, then between one leader of each.
    Hosts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reductions {
    ByHost,
    Invariant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Btl {
    Sm,
    Tcp,
    Ofi,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ports(pub RangeInclusive<u16>);

impl Value for Ports {
    fn accepts() -> String {
        "a port, or a range such as 50000-50099".into()
    }

    fn parse(text: &str) -> Option<Ports> {
        let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
        let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (0 < first && first <= last).then_some(Ports(first..=last))
    }

    fn show(&self) -> String {
        format!("{}-{}", self.0.start(), self.0.end())
    }
}

impl Settings {
    /// Reads an environment. An empty value counts as none.
    pub fn from_variables(variables: impl Fn(&str) -> Option<OsString>) -> std::result::Result<Settings, String> {
        let mut settings = DEFAULTS.clone();
        for setting in ALL {
            let value = variables(setting.name).unwrap_or_default();
            let value = value.to_string_lossy();
            let text = value.trim();
            if !text.is_empty() && (setting.set)(&mut settings, text).is_none() {
                let hint = suggestion(text, setting.words.iter().copied());
                return Err(format!("{} is {text:?}, but takes {}{hint}", setting.name, setting.accepts()));
            }
        }
        Ok(settings)
    }

    /// A setting that differs from `other`'s, and over which two ranks of one job would wait for each other in vain.
    pub fn conflict_with(&self, other: &Settings) -> Option<&'static str> {
        let must_agree =
            ["STARLING_BTL", "STARLING_RANKS_PER_HOST", "STARLING_COLL", "STARLING_REDUCTIONS", "STARLING_TCP_TIMEOUT"];
        let differs = |setting: &&Setting| setting.value_in(self) != setting.value_in(other);
        ALL.iter().filter(differs).map(|setting| setting.name).find(|name| must_agree.contains(name))
    }
}

static LOADED: OnceLock<Settings> = OnceLock::new();

/// Reads this process's environment, the first time that it succeeds.
pub fn load() -> Result<()> {
    if LOADED.get().is_none() {
        let settings = Settings::from_variables(|name| std::env::var_os(name)).map_err(|why| error!(Other, "{why}"))?;
        settings.caches.map(crate::tuning::choose);
        LOADED.get_or_init(|| settings);
    }
    Ok(())
}

/// The defaults until [`load`] has run.
#[inline]
pub fn get() -> &'static Settings {
    LOADED.get().unwrap_or(&DEFAULTS)
}

/// A warning for each of these variables that looks like a setting and is none.
pub fn misspellings(names: impl Iterator<Item = OsString>) -> impl Iterator<Item = String> {
    names.filter_map(|name| {
        let name =
            name.to_str().filter(|name| name.starts_with(PREFIX) && ![TICKET_VARIABLE, ABI_VARIABLE].contains(name))?;
        let nearest = nearest(name, ALL.iter().map(|setting| setting.name)).filter(|&nearest| nearest != name)?;
        Some(format!("{name} is not a setting and is ignored; the nearest is {nearest}"))
    })
}

fn nearest<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    known.max_by(|a, b| likeness(typed, a).total_cmp(&likeness(typed, b)))
}

/// From 0 to 1. The dashes that start a flag do not count.
fn likeness(one: &str, other: &str) -> f64 {
    strsim::normalized_damerau_levenshtein(one.trim_start_matches('-'), other.trim_start_matches('-'))
}

/// The end of a sentence that offers the nearest known word, if at least four letters in seven are right.
pub fn suggestion<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> String {
    let close = nearest(typed, known).filter(|word| likeness(typed, word) > 0.57);
    close.map(|word| format!("; did you mean {word}?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, value: &str) -> std::result::Result<Settings, String> {
        Settings::from_variables(|asked| (asked == name).then(|| value.into()))
    }

    #[test]
    fn values_read_as_people_type_them() {
        assert_eq!(read("STARLING_BTL", " TCP\r").unwrap().btl, Some(Btl::Tcp));
        assert_eq!(read("STARLING_BTL", "").unwrap(), DEFAULTS);
        assert_eq!(read("STARLING_RANKS_PER_HOST", "3").unwrap().ranks_per_host, NonZeroU32::new(3));
    }

    #[test]
    fn the_manual_has_the_table() {
        let mut table = "| Variable | Takes | Default | Effect |\n|---|---|---|---|\n".to_string();
        for setting in ALL {
            let default = Some(setting.value_in(&DEFAULTS)).filter(|value| !value.is_empty()).unwrap_or("unset".into());
            table += &format!("| `{}` | {} | {default} | {} |\n", setting.name, setting.accepts(), setting.help);
        }
        assert!(
            include_str!("../docs/settings.md").contains(&format!("{table}\n")),
            "docs/settings.md needs:\n{table}"
        );
    }

    #[test]
    fn every_word_reads_back() {
        for setting in ALL {
            for word in setting.words {
                let settings = read(setting.name, word).unwrap();
                assert_eq!(read(setting.name, &setting.value_in(&settings)).unwrap(), settings);
            }
        }
        assert_eq!(read("STARLING_CACHES", "mesh"), read("STARLING_CACHES", "intel"));
    }

    #[test]
    fn a_bad_value_names_the_nearest_right_one() {
        let message = |name, value| read(name, value).unwrap_err();
        assert_eq!(
            message("STARLING_BTL", "shm"),
            r#"STARLING_BTL is "shm", but takes sm, tcp or ofi; did you mean sm?"#
        );
        assert_eq!(
            message("STARLING_RANKS_PER_HOST", "0"),
            r#"STARLING_RANKS_PER_HOST is "0", but takes a whole number from 1 up"#
        );
    }

    #[test]
    fn a_misspelt_variable_names_the_nearest_right_one() {
        let names = ["PATH", "STARLING_BTL", "STARLING_BLT", TICKET_VARIABLE].map(OsString::from);
        assert_eq!(
            misspellings(names.into_iter()).collect::<Vec<_>>(),
            ["STARLING_BLT is not a setting and is ignored; the nearest is STARLING_BTL"]
        );
    }
}
