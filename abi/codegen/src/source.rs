//! Reads the modules of `src/capi`.

use crate::Abi;
use std::fs;
use std::path::Path;
use syn::{Attribute, Expr, ExprLit, Item, Lit, Meta, MetaNameValue};

pub struct Module {
    /// From `capi` down.
    pub path: Vec<String>,
    /// Only those that are compiled for the ABI.
    pub items: Vec<Item>,
}

/// Follows the `mod` lines, as the compiler does.
pub fn modules(capi: &Path, abi: Abi) -> Vec<Module> {
    let mut modules = Vec::new();
    let mut unread = vec![Vec::<String>::new()];
    while let Some(path) = unread.pop() {
        let stem = capi.join(path.join("/"));
        let file = if stem.is_dir() { stem.join("mod.rs") } else { stem.with_extension("rs") };
        // The compiler says better what is wrong with a file.
        let Some(parsed) = fs::read_to_string(file).ok().and_then(|text| syn::parse_file(&text).ok()) else { continue };
        let mut items = parsed.items;
        items.retain(|item| attributes(item).iter().all(|attribute| admits(attribute, abi)));
        for item in items.iter().rev() {
            if let Item::Mod(child @ syn::ItemMod { content: None, .. }) = item {
                unread.push([&path[..], &[child.ident.to_string()]].concat());
            }
        }
        modules.push(Module { path, items });
    }
    modules
}

fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Enum(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        _ => &[],
    }
}

fn admits(attribute: &Attribute, abi: Abi) -> bool {
    !attribute.path().is_ident("cfg") || attribute.parse_args().is_ok_and(|condition| holds(&condition, abi))
}

/// Knows `abi = ".."` and `not(..)`.
fn holds(condition: &Meta, abi: Abi) -> bool {
    match condition {
        Meta::List(list) if list.path.is_ident("not") => list.parse_args().is_ok_and(|inner| !holds(&inner, abi)),
        _ => condition.path().is_ident("abi") && text_of(condition).is_some_and(|name| name == abi.name()),
    }
}

fn text_of(meta: &Meta) -> Option<String> {
    match meta {
        Meta::NameValue(MetaNameValue { value: Expr::Lit(ExprLit { lit: Lit::Str(text), .. }), .. }) => {
            Some(text.value())
        }
        _ => None,
    }
}

/// What follows `KEY:` in a line of the item's documentation.
pub fn marker(item: &Item, key: &str) -> Option<String> {
    let lines = attributes(item).iter().filter(|attribute| attribute.path().is_ident("doc"));
    lines
        .filter_map(|attribute| text_of(&attribute.meta))
        .find_map(|line| Some(line.trim().strip_prefix(key)?.strip_prefix(':')?.trim().to_owned()))
}
