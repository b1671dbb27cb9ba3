//! Hints: pairs of strings.

use std::str::FromStr;

/// Keeps its keys in the order in which they were first set, which is how `MPI_Info_get_nthkey` counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info(Vec<(String, String)>);

impl Info {
    pub const fn new() -> Info {
        Info(Vec::new())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        Some(&self.0[self.position(key)?].1)
    }

    /// A hint as a number or a `bool`. The standard lets a hint that makes no sense be ignored.
    pub fn parsed<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.trim().parse().ok()
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        match self.position(key) {
            Some(index) => self.0[index].1 = value.to_string(),
            None => self.0.push((key.to_owned(), value.to_string())),
        }
    }

    /// Sets every pair of `other`.
    pub fn update(&mut self, other: &Info) {
        other.iter().for_each(|(key, value)| self.set(key, value));
    }

    pub fn remove(&mut self, key: &str) -> Option<String> {
        Some(self.0.remove(self.position(key)?).1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn position(&self, key: &str) -> Option<usize> {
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
