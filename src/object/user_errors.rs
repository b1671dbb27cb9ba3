//! The error classes, codes and strings that a program adds.

use crate::error::Result;
use crate::{bail, ensure, error};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

/// Classes and codes share one range of numbers, above the predefined ones. A class is its own class.
pub struct UserErrors {
    last_predefined: i32,
    added: BTreeMap<i32, Added>,
}

struct Added {
    class: i32,
    string: Option<OsString>,
}

impl UserErrors {
    pub const fn above(last_predefined: i32) -> UserErrors {
        UserErrors { last_predefined, added: BTreeMap::new() }
    }

    /// The value of `MPI_LASTUSEDCODE`: the largest class.
    pub fn last_class(&self) -> i32 {
        self.added.values().map(|added| added.class).fold(self.last_predefined, i32::max)
    }

    pub fn class_of(&self, code: i32) -> Option<i32> {
        Some(self.added.get(&code)?.class)
    }

    /// Empty for a code that was added without a string.
    pub fn string_of(&self, code: i32) -> Option<&OsStr> {
        Some(self.added.get(&code)?.string.as_deref().unwrap_or_default())
    }

    pub fn add_class(&mut self) -> i32 {
        self.add_code(self.unused())
    }

    pub fn add_code(&mut self, class: i32) -> i32 {
        let code = self.unused();
        self.added.insert(code, Added { class, string: None });
        code
    }

    pub fn add_string(&mut self, code: i32, string: OsString) -> Result<()> {
        self.entry(code)?.string = Some(string);
        Ok(())
    }

    pub fn remove_string(&mut self, code: i32) -> Result<()> {
        ensure!(self.entry(code)?.string.take().is_some(), Arg, "errorcode is {code}, which has no string");
        Ok(())
    }

    pub fn remove_code(&mut self, code: i32) -> Result<()> {
        ensure!(self.entry(code)?.class != code, Arg, "errorcode is {code}, which is a class");
        self.remove(code)
    }

    pub fn remove_class(&mut self, class: i32) -> Result<()> {
        ensure!(self.class_of(class) == Some(class), Arg, "errorclass is {class}, which the program has not added");
        if let Some((code, _)) = self.added.iter().find(|(code, added)| added.class == class && **code != class) {
            bail!(Arg, "errorclass is {class}, which still has the code {code}");
        }
        self.remove(class)
    }

    fn remove(&mut self, code: i32) -> Result<()> {
        ensure!(self.entry(code)?.string.is_none(), Arg, "{code} still has an error string; remove that first");
        self.added.remove(&code);
        Ok(())
    }

    fn entry(&mut self, code: i32) -> Result<&mut Added> {
        self.added.get_mut(&code).ok_or_else(|| error!(Arg, "errorcode is {code}, which the program has not added"))
    }

    fn unused(&self) -> i32 {
        self.added.last_key_value().map_or(self.last_predefined, |(last, _)| *last) + 1
    }
}
