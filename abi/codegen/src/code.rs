//! Generated Rust, with the bits of assembly that name symbols as Rust cannot.

/// Generated source, and the symbols that its assembly defines, which the compiler does not know to export.
#[derive(Default)]
pub struct Code {
    pub text: String,
    pub symbols: Vec<String>,
    /// The Fortran names that end in one underscore, without it.
    pub fortran_names: Vec<String>,
}

impl Code {
    pub(crate) fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    /// A weak name for a function of the same module, which a profiling library can take over.
    pub(crate) fn alias(&mut self, alias: &str, function: &str) {
        self.line(format!(r#"std::arch::global_asm!(".weak {alias}", ".set {alias}, {function}");"#));
        self.symbols.push(alias.to_owned());
    }

    /// The same for a function that has no exported name.
    pub(crate) fn alias_of_item(&mut self, alias: &str, function: &str) {
        self.aliases_of_item(vec![alias.to_owned()], function);
    }

    /// External names of Fortran, as compilers spell them by default and under `-fsecond-underscore`.
    pub(crate) fn fortran_aliases(&mut self, names: &[String], function: &str) {
        self.aliases_of_item(
            names.iter().flat_map(|name| [format!("{name}_"), format!("{name}__")]).collect(),
            function,
        );
        self.fortran_names.extend_from_slice(names);
    }

    fn aliases_of_item(&mut self, aliases: Vec<String>, function: &str) {
        let directives: String = aliases.iter().map(|alias| format!(".weak {alias}; .set {alias}, {{0}}; ")).collect();
        self.line(format!("std::arch::global_asm!({directives:?}, sym {function});"));
        self.symbols.extend(aliases);
    }

    /// A second name for an [`object`](Self::object).
    pub(crate) fn alias_of_object(&mut self, alias: &str, symbol: &str) {
        if !self.symbols.iter().any(|defined| defined == alias) {
            self.line(format!(r#"std::arch::global_asm!(".globl {alias}", ".set {alias}, {symbol}");"#));
            self.symbols.push(alias.to_owned());
        }
    }

    /// A variable that holds the address of a symbol.
    pub(crate) fn pointer(&mut self, symbol: &str, target: &str) {
        self.data(symbol, 8, &format!(".quad {target}"));
    }

    /// Memory of which only the address matters. Rust sees it as foreign, and so finds the program's copy if there is
    /// one. It is not in `.bss`, so that GNU ld binds a common block to it and makes no copy.
    pub(crate) fn object(&mut self, symbol: &str, size: usize) {
        if !self.symbols.iter().any(|defined| defined == symbol) {
            self.data(symbol, size, &format!(".zero {size}"));
            self.line(format!(r#"unsafe extern "C" {{ pub static {symbol}: u8; }}"#));
        }
    }

    /// Aligned as far as a Fortran compiler aligns a common block.
    fn data(&mut self, symbol: &str, size: usize, contents: &str) {
        let directives = format!(
            ".pushsection .data; .balign 64; .globl {symbol}; .type {symbol}, %object; .size {symbol}, {size}; \
             {symbol}: {contents}; .popsection"
        );
        self.line(format!("std::arch::global_asm!({directives:?});"));
        self.symbols.push(symbol.to_owned());
    }
}
