//! The C types that the tables name.

/// The handles that are integers in MPICH's interface. `MPI_File` is always a pointer.
pub(crate) const HANDLES: [&str; 10] =
    ["Comm", "Datatype", "Errhandler", "Group", "Info", "Message", "Op", "Request", "Session", "Win"];

/// Every type of handle.
pub(crate) fn handle_types() -> impl Iterator<Item = &'static str> {
    HANDLES.into_iter().chain(["File"])
}

/// A C type as the tables spell it, such as `const Count[]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CType(pub &'static str);

impl CType {
    pub(crate) fn is_const(self) -> bool {
        self.0.starts_with("const ")
    }

    /// The type under all pointers and arrays, and what follows it.
    fn split(self) -> (&'static str, &'static str) {
        let bare = self.0.trim_start_matches("const ");
        bare.split_at(bare.find(['*', '[']).unwrap_or(bare.len()))
    }

    pub(crate) fn base(self) -> &'static str {
        self.split().0
    }

    /// The levels of pointer, counting an array as one.
    pub(crate) fn depth(self) -> usize {
        self.0.matches('*').count() + self.0.matches("[]").count()
    }

    pub(crate) fn is_handle(self) -> bool {
        HANDLES.contains(&self.0)
    }

    pub(crate) fn is_callback(self) -> bool {
        self.base().contains("_function")
    }

    /// The C declaration of `name`; with an empty name, the type alone.
    pub fn declare(self, name: &str) -> String {
        let (base, rest) = self.split();
        let (stars, arrays) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
        let constness = if self.is_const() { "const " } else { "" };
        let prefix = if base.starts_with(char::is_uppercase) { "MPI_" } else { "" };
        format!("{constness}{prefix}{base} {stars}{name}{arrays}").trim_end().into()
    }

    /// The type in the signature of an exported function. Only memory has no `const`.
    pub(crate) fn in_export(self) -> String {
        let base = match self.base() {
            "void" => return "*mut c_void".into(),
            _ if self.is_callback() => return "Callback".into(),
            "procedure" => return "FortranCallback".into(),
            "int" if self.0.ends_with("[3]") => "[c_int; 3]".into(),
            "int" | "Fint" | "T_cb_safety" | "T_source_order" => "c_int".into(),
            "Aint" | "Count" | "Offset" => "i64".into(),
            "char" => "c_char".into(),
            "double" => "f64".into(),
            "Status" | "F08_status" => "RawStatus<A>".into(),
            handle if handle_types().any(|it| it == handle) => format!("Handle<A, kind::{handle}>"),
            _opaque_pointer => "usize".into(),
        };
        let pointer = if self.is_const() { "*const " } else { "*mut " };
        pointer.repeat(self.depth()) + &base
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarations_put_the_name_between_stars_and_brackets() {
        assert_eq!(CType("char**[]").declare("argv"), "char **argv[]");
        assert_eq!(CType("const Count[]").declare("counts"), "const MPI_Count counts[]");
        assert_eq!(CType("int[][3]").in_export(), "*mut [c_int; 3]");
    }
}
