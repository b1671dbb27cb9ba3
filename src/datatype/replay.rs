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

/// Lists each call once, however often its result is used, and after those of its old types.
fn script(datatype: &Datatype) -> Vec<Step<'_>> {
    let (mut steps, mut step_of) = (Vec::new(), HashMap::new());
    let mut pending = vec![(datatype, false)];
    while let Some((datatype, has_old_steps)) = pending.pop() {
        let Construction { recipe, old_types, .. } = datatype.construction();
        if has_old_steps {
            let old = old_types.iter().map(|old| step_of[&Rc::as_ptr(old)]).collect();
            step_of.insert(std::ptr::from_ref(datatype), steps.len());
            steps.push(Step { recipe: Cow::Borrowed(recipe), old });
        } else if !step_of.contains_key(&std::ptr::from_ref(datatype)) {
            pending.push((datatype, true));
            pending.extend(old_types.iter().map(|old| (&**old, false)));
        }
    }
    steps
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
        postcard::to_stdvec(&script(self)).expect("a vector grows as needed")
    }

    /// A committed equivalent of the type that a process of this library encoded.
    pub fn decode(bytes: &[u8]) -> Result<Rc<Datatype>> {
        let steps = postcard::from_bytes(bytes).map_err(|cause| error!(Intern, "a peer sent a bad datatype: {cause}"));
        replay(steps?, Ok)
    }

    /// This type as it lies in a file where each basic type takes `size_of` it bytes, unaligned. Strides in elements
    /// scale; those in bytes stay. The result's elements are plain bytes.
    pub fn represented(&self, size_of: &dyn Fn(Predefined) -> Result<usize>) -> Result<Rc<Datatype>> {
        replay(script(self), |made| {
            let Some(element) = made.element().filter(|_| made.construction().is_predefined()) else { return Ok(made) };
            let size = match element.format() {
                Format::Pair(value, index) => size_of(value)?.saturating_add(size_of(index)?),
                _ => size_of(element)?,
            };
            Datatype::predefined(Predefined::Byte).derive(Recipe::Contiguous { count: size as i64 })
        })
    }
}
