//! What each kind of argument looks like from outside. A kind says so itself, in its `C:` line.

use crate::c_type::CType;
use crate::source::{self, Module};
use std::collections::HashMap;
use syn::{GenericArgument, Item, PathArguments, Type};

/// A Rust type without the wrappers that C does not see: `Out<Option<Rc<Comm>>>` is `Out` of `Comm`.
#[derive(Clone)]
pub struct Kind {
    pub name: String,
    of: Option<Box<Kind>>,
}

impl Kind {
    fn named(name: &str) -> Kind {
        Kind { name: name.to_owned(), of: None }
    }

    pub fn of(rust_type: &Type) -> Option<Kind> {
        let Type::Path(path) = rust_type else { return None };
        let last = path.path.segments.last()?;
        let of = match &last.arguments {
            PathArguments::AngleBracketed(generics) => match generics.args.first()? {
                GenericArgument::Type(inner) => Kind::of(inner),
                _ => None,
            },
            _ => None,
        };
        match last.ident.to_string().as_str() {
            "Option" | "Rc" | "RefCell" => of,
            name => Some(Kind { name: name.to_owned(), of: of.map(Box::new) }),
        }
    }
}

/// One C parameter of a kind.
#[derive(Clone, PartialEq, Eq)]
pub struct Part {
    pub c_type: CType,
    /// The kinds that led to it, outermost first.
    pub kinds: Vec<String>,
}

pub struct Kinds(HashMap<String, String>);

impl Kinds {
    pub fn find(modules: &[Module]) -> Kinds {
        let described = modules.iter().flat_map(|module| &module.items).filter_map(|item| {
            let name = match item {
                Item::Enum(item) => item.ident.to_string(),
                Item::Impl(item) => Kind::of(&item.self_ty)?.name,
                Item::Struct(item) => item.ident.to_string(),
                Item::Type(item) => item.ident.to_string(),
                _ => return None,
            };
            Some((name, source::marker(item, "C")?))
        });
        Kinds(described.collect())
    }

    /// The C parameters in the plain form or the large-count one. The error is the name of a type that is no kind.
    pub fn parts(&self, kind: &Kind, large: bool) -> Result<Vec<Part>, String> {
        let description = self.0.get(&kind.name).ok_or(&kind.name)?;
        let mut parts = Vec::new();
        for forms in description.split(',').filter(|forms| *forms != "nothing") {
            let (plain, large_count) = forms.split_once('|').unwrap_or((forms, forms));
            let c_type = CType::parse(if large { large_count } else { plain });
            let inner = match c_type.base.as_str() {
                "T" => self.parts(kind.of.as_ref().ok_or(&kind.name)?, large)?,
                base if self.0.contains_key(base) => self.parts(&Kind::named(base), large)?,
                base => vec![Part { c_type: CType::parse(base), kinds: Vec::new() }],
            };
            parts.extend(inner.into_iter().map(|part| Part {
                c_type: c_type.around(&part.c_type),
                kinds: [vec![kind.name.clone()], part.kinds].concat(),
            }));
        }
        Ok(parts)
    }
}
