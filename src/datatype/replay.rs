//! Making a datatype again from its constructor calls: in another process, or over a file's basic types.

use super::object::{Construction, Datatype};
use super::predefined::{Format, Predefined};
use super::recipe::Recipe;
use crate::error;
use crate::error::Result;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

/// A constructor call whose old types are the results of earlier steps.
#[derive(Serialize, Deserialize)]
struct Step<'a> {
    recipe: Cow<'a, Recipe>,
    old: Vec<usize>,
}

/// Lists each call once, however often its result is used.
#[derive(Default)]
struct Script<'a> {
    steps: Vec<Step<'a>>,
    seen: HashMap<*const Construction, usize>,
}

impl<'a> Script<'a> {
    fn of(datatype: &'a Datatype) -> Vec<Step<'a>> {
        let mut script = Script::default();
        script.add(datatype.construction());
        script.steps
    }

    fn add(&mut self, construction: &'a Construction) -> usize {
        if let Some(&index) = self.seen.get(&std::ptr::from_ref(construction)) {
            return index;
        }
        let old = construction.old_types.iter().map(|old| self.add(old.construction())).collect();
        self.seen.insert(construction, self.steps.len());
        self.steps.push(Step { recipe: Cow::Borrowed(&construction.recipe), old });
        self.steps.len() - 1
    }
}

/// The committed result of the last step. `substitute` may put another type in the place of each result.
fn replay(steps: Vec<Step>, substitute: impl Fn(Rc<Datatype>) -> Result<Rc<Datatype>>) -> Result<Rc<Datatype>> {
    let mut made: Vec<Rc<Datatype>> = Vec::new();
    for Step { recipe, old } in steps {
        let old_types = old.iter().map(|&step| made[step].clone()).collect();
        made.push(substitute(Datatype::new(Construction { recipe: recipe.into_owned(), old_types, large: true })?)?);
    }
    made.pop().inspect(|datatype| datatype.commit()).ok_or_else(|| error!(Intern, "a datatype has no constructor"))
}

impl Datatype {
    /// The length follows the constructors' arguments, not the number of elements.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(&Script::of(self)).expect("a vector grows as needed")
    }

    /// A committed equivalent of the type that a process of this library encoded.
    pub fn decode(bytes: &[u8]) -> Result<Rc<Datatype>> {
        let steps = postcard::from_bytes(bytes).map_err(|cause| error!(Intern, "a peer sent a bad datatype: {cause}"));
        replay(steps?, Ok)
    }

    /// This type as it lies in a file where each basic type takes `size_of` it bytes, unaligned. Strides in elements
    /// scale; those in bytes stay. The result's elements are plain bytes.
    pub fn represented(&self, size_of: &dyn Fn(Predefined) -> Result<usize>) -> Result<Rc<Datatype>> {
        replay(Script::of(self), |made| {
            let Some(element) = made.element().filter(|_| made.construction().is_predefined()) else { return Ok(made) };
            let size = match element.format() {
                Format::Pair(value, index) => size_of(value)?.saturating_add(size_of(index)?),
                _ => size_of(element)?,
            };
            Datatype::predefined(Predefined::Byte).derive(Recipe::Contiguous { count: size as i64 })
        })
    }
}
