//! Hints: pairs of strings, in whatever encoding the program uses.

use std::ffi::{OsStr, OsString};
use std::str::FromStr;

/// Keeps its keys in the order in which they were first set, which is how `MPI_Info_get_nthkey` counts.
#[derive(Clone, Default)]
pub struct Info(Vec<(OsString, OsString)>);

impl Info {
    pub fn new() -> Info {
        Info::default()
    }

    /// A hint that is a word or a number. Names and paths need [`get_bytes`](Self::get_bytes).
    pub fn get(&self, key: &str) -> Option<&str> {
        self.get_bytes(key)?.to_str()
    }

    pub fn get_bytes(&self, key: impl AsRef<OsStr>) -> Option<&OsStr> {
        Some(&self.0[self.position(key.as_ref())?].1)
    }

    /// A hint as a number or a `bool`. The standard lets a hint that makes no sense be ignored.
    pub fn parsed<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.trim().parse().ok()
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.set_bytes(key, value.to_string());
    }

    pub fn set_bytes(&mut self, key: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        match self.position(key.as_ref()) {
            Some(index) => self.0[index].1 = value.as_ref().into(),
            None => self.0.push((key.as_ref().into(), value.as_ref().into())),
        }
    }

    /// Sets every pair of `other`.
    pub fn update(&mut self, other: &Info) {
        other.iter().for_each(|(key, value)| self.set_bytes(key, value));
    }

    /// Tells whether the key was set.
    pub fn remove(&mut self, key: &OsStr) -> bool {
        self.position(key).map(|index| self.0.remove(index)).is_some()
    }

    pub fn nth_key(&self, n: usize) -> Option<&OsStr> {
        Some(&self.0.get(n)?.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn position(&self, key: &OsStr) -> Option<usize> {
        self.0.iter().position(|(known, _)| known == key)
    }
}

impl<K: AsRef<str>, V: ToString> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Info {
        let mut info = Info::new();
        pairs.into_iter().for_each(|(key, value)| info.set(key.as_ref(), value));
        info
    }
}
