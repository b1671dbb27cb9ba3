//! Categories of variables. There are two, neither holds another, and they never change.

use super::performance::PERFORMANCE_VARIABLES;
use super::support::{give_count, give_index, give_text, row};
use crate::capi::arg::*;
use crate::capi::shell::ToolResult;
use starling::settings;

/// It holds the first so many variables of each kind.
struct Category {
    name: &'static str,
    help: &'static str,
    cvars: u32,
    pvars: u32,
}

const CATEGORIES: &[Category] = &[
    Category { name: "settings", help: "The STARLING_* variables.", cvars: settings::ALL.len() as u32, pvars: 0 },
    Category {
        name: "pml",
        help: "Matching, and the paths that messages and collectives take.",
        cvars: 0,
        pvars: PERFORMANCE_VARIABLES as u32,
    },
];

pub fn t_category_get_num(num_cat: Out<u32>) -> ToolResult {
    give_count(CATEGORIES.len(), num_cat)
}

pub fn t_category_changed(update_number: Out<u32>) -> ToolResult {
    give_count(0, update_number)
}

pub fn t_category_get_index(name: String, cat_index: Out<u32>) -> ToolResult {
    give_index(CATEGORIES, |category| category.name == name, cat_index)
}

pub fn t_category_get_info(
    cat_index: i32,
    name: Later<TextOut>,
    name_len: OptionalOut<u32>,
    desc: Later<TextOut>,
    desc_len: OptionalOut<u32>,
    num_cvars: OptionalOut<u32>,
    num_pvars: OptionalOut<u32>,
    num_categories: OptionalOut<u32>,
) -> ToolResult {
    let category = row(CATEGORIES, cat_index)?;
    num_cvars.set(category.cvars);
    num_pvars.set(category.pvars);
    num_categories.set(0);
    give_text(category.name, name, name_len)?;
    give_text(category.help, desc, desc_len)
}

pub fn t_category_get_cvars(cat_index: i32, len: u32, indices: OutArray<u32>) -> ToolResult {
    Ok(indices.write(0..row(CATEGORIES, cat_index)?.cvars.min(len))?)
}

pub fn t_category_get_pvars(cat_index: i32, len: u32, indices: OutArray<u32>) -> ToolResult {
    Ok(indices.write(0..row(CATEGORIES, cat_index)?.pvars.min(len))?)
}

pub fn t_category_get_categories(cat_index: i32, _len: u32, _indices: OutArray<u32>) -> ToolResult {
    row(CATEGORIES, cat_index).map(drop)
}

pub fn t_category_get_num_events(cat_index: i32, num_events: Out<u32>) -> ToolResult {
    row(CATEGORIES, cat_index).map(|_| num_events.set(0))
}

pub fn t_category_get_events(cat_index: i32, _len: u32, _indices: OutArray<u32>) -> ToolResult {
    row(CATEGORIES, cat_index).map(drop)
}
