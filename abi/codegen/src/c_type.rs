//! The types of C parameters and constants.

/// `const char **` has the base `char` and two pointers.
#[derive(Clone, PartialEq, Eq)]
pub struct CType {
    pub is_const: bool,
    pub base: String,
    pub pointers: usize,
}

/// The handle types that Fortran has too.
pub const HANDLES: [&str; 11] = [
    "MPI_Comm",
    "MPI_Datatype",
    "MPI_Errhandler",
    "MPI_File",
    "MPI_Group",
    "MPI_Info",
    "MPI_Message",
    "MPI_Op",
    "MPI_Request",
    "MPI_Session",
    "MPI_Win",
];

impl CType {
    pub fn parse(text: &str) -> CType {
        let unqualified = text.trim().strip_prefix("const ");
        CType {
            is_const: unqualified.is_some(),
            base: unqualified.unwrap_or(text).trim_matches([' ', '*']).to_owned(),
            pointers: text.matches('*').count(),
        }
    }

    /// This type with `base` in place of its own.
    pub fn around(&self, base: &CType) -> CType {
        CType {
            is_const: self.is_const || base.is_const,
            base: base.base.clone(),
            pointers: self.pointers + base.pointers,
        }
    }

    pub fn is_handle(&self) -> bool {
        HANDLES.contains(&self.base.as_str())
    }

    /// For a cast.
    pub fn in_c(&self) -> String {
        format!("{} {}", self.base, "*".repeat(self.pointers)).trim_end().to_owned()
    }

    /// How cbindgen wants to read it.
    pub fn in_rust(&self) -> String {
        let base = match self.base.as_str() {
            "int" | "char" | "void" | "double" => format!("c_{}", self.base),
            "int[3]" => "[c_int; 3]".to_owned(),
            name => name.to_owned(),
        };
        (0..self.pointers).fold(base, |pointee, depth| {
            format!("*{} {pointee}", if self.is_const && depth == 0 { "const" } else { "mut" })
        })
    }
}
