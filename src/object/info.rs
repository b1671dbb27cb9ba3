//! Hints: pairs of strings, in whatever encoding the program uses.

use super::ordered_map::OrderedMap;
use std::ffi::OsStr;
use std::str::FromStr;

/// Keeps its keys in the order in which they were first set, which is how `MPI_Info_get_nthkey` counts.
#[derive(Clone, Default)]
pub struct Info(OrderedMap);

impl Info {
    pub fn new() -> Info {
        Info::default()
    }

    /// A hint that is a word or a number. Names and paths need [`get_bytes`](Self::get_bytes).
    pub fn get(&self, key: &str) -> Option<&str> {
        self.get_bytes(key)?.to_str()
    }

    pub fn get_bytes(&self, key: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.0.get(key.as_ref())
    }

    /// A hint as a number or a `bool`. The standard lets a hint that makes no sense be ignored.
    pub fn parsed<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.trim().parse().ok()
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.set_bytes(key, value.to_string());
    }

    pub fn set_bytes(&mut self, key: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        self.0.insert(key.as_ref(), value.as_ref());
    }

    /// Sets every pair of `other`.
    pub fn update(&mut self, other: &Info) {
        other.iter().for_each(|(key, value)| self.set_bytes(key, value));
    }

    /// Tells whether the key was set.
    pub fn remove(&mut self, key: &OsStr) -> bool {
        self.0.remove(key)
    }

    pub fn nth_key(&self, n: usize) -> Option<&OsStr> {
        self.0.nth_key(n)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<K: AsRef<str>, V: ToString> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Info {
        let mut info = Info::new();
        pairs.into_iter().for_each(|(key, value)| info.set(key.as_ref(), value));
        info
    }
}
