//! Datatypes as bytes, for the target of a one-sided operation.

use super::object::{Construction, Datatype, Step};
use crate::error;
use crate::error::Result;
use std::rc::Rc;

impl Datatype {
    /// The length follows the constructors' arguments, not the number of elements.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.steps()).expect("a vector grows as needed")
    }

    /// A committed equivalent of the type that a process of this library encoded.
    pub fn decode(bytes: &[u8]) -> Result<Rc<Datatype>> {
        let steps: Vec<Step> =
            postcard::from_bytes(bytes).map_err(|cause| error!(Intern, "a peer sent a bad datatype: {cause}"))?;
        let mut made: Vec<Rc<Datatype>> = Vec::new();
        for Step { recipe, old } in steps {
            let old_types = old.iter().map(|&step| made[step].clone()).collect();
            made.push(Datatype::new(Construction { recipe: recipe.into_owned(), old_types, large: true })?);
        }
        made.pop().inspect(|datatype| datatype.commit()).ok_or_else(|| error!(Intern, "a peer sent no datatype"))
    }
}
