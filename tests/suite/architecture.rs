//! The paths through the code that `docs/architecture.md` lists are there.

use halyard_harness::repository;

#[test]
fn every_listed_file_has_its_function() {
    let read = |path: &str| std::fs::read_to_string(repository().join(path)).unwrap_or_default();
    let page = read("docs/architecture.md");
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once(".rs` | `"));
    let steps: Vec<_> = rows.map(|(file, rest)| (file, rest.split('`').next().unwrap())).collect();
    assert!(steps.len() > 20, "the tables were not found");
    for (file, function) in steps {
        let source = read(&format!("{file}.rs"));
        // A macro in the shim makes a collective's three forms from one list of names.
        let forms =
            [format!("fn {function}("), format!("fn {function}<"), format!(" {function}, i{function},")];
        let is_defined = forms.iter().any(|form| source.contains(form));
        assert!(is_defined, "{file}.rs has no function {function}");
    }
}
