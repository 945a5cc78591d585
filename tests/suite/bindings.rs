//! The Fortran bindings against the MPI Forum's description of the calls, and against MPICH's constants and symbols.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use halyard_harness::{Job, Mpi, repository};
use halyard_table::fortran::{self, Binding, Dummy, Procedure};
use halyard_table::{Abi, Support, exported_calls};

use crate::headers::mpich;

fn output(job: Job) -> String {
    job.limit(Duration::from_secs(900)).run().assert_succeeded().stdout.clone()
}

fn symbols(library: &Path) -> BTreeSet<String> {
    let listing = output(Job::new("nm").args(["-D", "--defined-only"]).arg(library));
    listing.lines().filter_map(|line| Some(line.split(' ').next_back()?.into())).collect()
}

/// Whether `ours` is the argument that `ci/standard.py` describes as `theirs`.
fn agrees(ours: &Dummy, theirs: &str, binding: &str) -> bool {
    let [name, fortran_type, bounds, attributes @ ..] = &theirs.split('|').collect::<Vec<_>>()[..] else {
        panic!("malformed argument: {theirs}")
    };
    let our_bounds = ours.bounds.as_ref().map_or(String::new(), |it| format!("({})", it.to_lowercase()));
    let our_type = ours.fortran_type.to_lowercase().replace("(mpi_integer_kind)", "").replace("(len=*)", "");
    let our_type = match our_type.as_str() {
        "" => return *name == ours.name && *fortran_type == "<type>",
        "type(*)" => format!("type(*),dimension{our_bounds}"),
        "character" if binding == "f90" => "character*(*)".into(),
        _ if ours.attributes.contains(&"value") => our_type + ",value",
        _ => our_type.replace("integer(", "integer(kind="),
    };
    // `use mpi` takes arrays of any size, as the calls of `mpif.h` do.
    let rank = |bounds: &str| bounds.matches(['(', ',']).count();
    let same_bounds = match binding {
        _ if fortran_type.starts_with("type(*)") => true,
        "f90" => rank(bounds) == rank(&our_bounds),
        _ => *bounds == our_bounds,
    };
    // The description forgets `ASYNCHRONOUS` on a few buffers, and more of it refuses no right program.
    let our_attributes = ours.attributes.iter().filter(|it| **it != "value");
    let our_attributes: Vec<_> =
        our_attributes.filter(|it| **it != "asynchronous" || attributes.contains(it)).collect();
    (*name, *fortran_type) == (ours.name, &our_type) && same_bounds && attributes.iter().eq(our_attributes)
}

#[test]
fn every_procedure_has_the_arguments_that_the_forum_describes() {
    let named = |binding: &'static str, all: Vec<Procedure>| {
        all.into_iter()
            .filter(|it| !it.takes_c_ptr)
            .map(move |it| ((binding, it.call.name.to_lowercase()), it.dummies()))
    };
    let mut ours = BTreeMap::from_iter(named("callback", fortran::callbacks()));
    ours.extend(named("f90", fortran::procedures(Abi::Mpich, Binding::F90)));
    ours.extend(named("f08", fortran::procedures(Abi::Mpich, Binding::F08)));

    let description = output(Job::new(repository().join("ci/standard")));
    // It has a receive buffer that cannot be written.
    let description = description
        .replace("precv_init;buf|type(*),dimension(..)||intent(in)", "precv_init;buf|type(*),dimension(..)|");
    let mut differences = Vec::new();
    for line in description.lines() {
        let [binding, name, arguments @ ..] = &line.split(';').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let Some(dummies) = ours.get(&(binding, name.to_string())) else {
            // These two have no C call, so they are not in the table.
            if !["mpi_sizeof", "mpi_f_sync_reg"].contains(name) {
                differences.push(format!("{binding} lacks {name}"));
            }
            continue;
        };
        assert_eq!(dummies.len(), arguments.len(), "{line}");
        let wrong = dummies.iter().zip(arguments).filter(|(ours, theirs)| !agrees(ours, theirs, binding));
        differences
            .extend(wrong.map(|(ours, theirs)| format!("{binding} {name}: {theirs}, and not {ours:?}")));
    }
    assert!(description.lines().count() > 900);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// The standard gives these no Fortran form. `MPI_Psend_init_c` and `MPI_Precv_init_c` are MPICH's own.
fn is_c_only(name: &str) -> bool {
    ["MPI_T_", "MPIR_", "MPI_Psend_init_c", "MPI_Precv_init_c"].iter().any(|it| name.starts_with(it))
        || ["_c2f", "_c2f08", "_f2c", "_f082c", "_toint", "_fromint"].iter().any(|it| name.ends_with(it))
}

/// Deprecated or removed before `mpi_f08` was defined.
const NOT_IN_F08: &str = "Attr_delete Attr_get Attr_put Keyval_create Keyval_free Address Errhandler_create \
                          Errhandler_get Errhandler_set Type_extent Type_hindexed Type_hvector Type_lb Type_struct Type_ub";

#[test]
fn every_listed_call_has_each_binding_in_each_library() {
    for (mpi, abi) in [(Mpi::under_test(), Abi::Mpich), (Mpi::standard_abi(), Abi::Standard)] {
        let exported = symbols(&mpi.prefix().join("lib").join(abi.fortran_soname()));
        let modules = fortran::modules(abi).to_lowercase();
        let mut unbound = Vec::new();
        for call in
            exported_calls(abi).iter().filter(|it| it.support == Support::Works && !is_c_only(&it.name))
        {
            let is_large = call.name.ends_with("_c");
            // Its counts have the kind of the addresses in the first form, whose interface serves both.
            let is_alike = is_large && call.parameters.iter().all(|it| !it.ctype.0.contains("int"));
            let is_declared = |name: &str| is_alike || modules.contains(&format!(" {name}("));
            let is_bound = |name: String| exported.contains(&format!("{name}_")) && is_declared(&name);
            let is_old = NOT_IN_F08.split(' ').any(|it| call.name["MPI_".len()..] == *it);
            for name in call.symbols().iter().map(|it| it.to_lowercase()) {
                let in_f90 = is_large || is_bound(name.clone());
                let in_f08 = is_old || is_bound(format!("{name}_f08")) || is_bound(format!("{name}_f08ts"));
                unbound.extend((!in_f90 || !in_f08).then_some(name));
            }
        }
        assert!(unbound.is_empty(), "{} has no binding for {unbound:?}", abi.fortran_soname());
    }
}

/// The `PARAMETER`s of an `mpif.h`, as gfortran reads them.
pub fn parameters(include_file: String) -> BTreeMap<String, String> {
    let text = include_file.to_uppercase();
    let names =
        text.lines().filter_map(|line| line.trim().strip_prefix("PARAMETER")?.split(['(', '=']).nth(1));
    let prints: String = names.map(|name| format!("print *, '{0}', {0}\n", name.trim())).collect();
    let job = Job::new("sh").args(["-c", "gfortran -w print.f90 && ./a.out"]).file("mpif.h", include_file);
    let printed = output(job.file("print.f90", format!("include 'mpif.h'\n{prints}end\n")));
    let pairs = printed.lines().filter_map(|line| line.trim().split_once(' '));
    pairs.map(|(name, value)| (name.into(), value.trim().into())).collect()
}

#[test]
fn mpif_h_has_the_constants_of_mpich() {
    let ours = parameters(fortran::include_file(Abi::Mpich));
    let mut theirs = parameters(fs::read_to_string(mpich().join("include/mpif.h")).unwrap());
    // A build of MPICH defines the types that its compiler lacks as the null handle.
    let null = theirs["MPI_DATATYPE_NULL"].clone();
    theirs.retain(|name, value| !name.ends_with("VERSION") && (*value != null || name.ends_with("NULL")));
    assert!(theirs.len() > 250, "MPICH's mpif.h has only {} constants", theirs.len());
    let differences: Vec<_> = theirs.iter().filter(|&(name, value)| ours.get(name) != Some(value)).collect();
    assert!(differences.is_empty(), "MPICH has {differences:?}");
}

#[test]
fn the_library_has_every_symbol_of_mpich_that_a_program_can_import() {
    // Its own extensions, and what only its own procedures use.
    let private = [
        "mpix",
        "stream",
        "mpi_c_interface",
        "mpir_f_",
        "mpir_c_",
        "mpi_f_argv",
        "mpi_f_errcodes",
        "_assign_",
        "c2f",
        "2c",
        "_delete_error_", // MPICH 4.0 binds its MPIX_Delete_error_* without the X.
    ];
    let library = mpich().join("lib").join(Abi::Mpich.fortran_soname());
    let ours = symbols(&Mpi::under_test().prefix().join("lib").join(Abi::Mpich.fortran_soname()));
    let mut theirs = symbols(&library);
    theirs.retain(|name| {
        name.to_lowercase().contains("mpi") && !private.iter().any(|it| name.to_lowercase().contains(it))
    });
    assert!(theirs.len() > 3000, "MPICH's library has only {} symbols", theirs.len());
    let lacking: Vec<_> = theirs.difference(&ours).collect();
    assert!(lacking.is_empty(), "only MPICH has {lacking:?}");
}
