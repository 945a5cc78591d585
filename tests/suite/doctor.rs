//! What `halyard doctor` says about a program that was built for another MPI.

use crate::swap_in::with_program_tied_to;

/// Builds `work.so`, which is tied to the stand-in, and `outer`, which names only that.
const BEHIND_A_LIBRARY: &str = "cc -shared -fPIC \"$src/app.c\" $tied -o work.so; cc ./work.so -o outer";

#[test]
fn the_doctor_names_the_interface_of_a_program_or_a_library_and_what_is_swapped() {
    for (soname, interface) in [
        ("libmpich.so.12", "MPICH's ABI"),
        ("libmpifort.so.12", "MPICH's ABI"),
        ("libmpi_abi.so.1", "the MPI standard ABI"),
        ("libmpi.so.40", "Open MPI's ABI"),
        ("libmpi_usempif08.so.40", "Open MPI's ABI"),
    ] {
        let then = format!("{BEHIND_A_LIBRARY}; halyard doctor ./app ./work.so ./outer");
        let outcome = with_program_tied_to(soname, &then).run();
        for file in ["app", "work.so", "outer"] {
            outcome.assert_succeeded().assert_says(&format!("./{file}: it needs {interface} ({soname})"));
            outcome.assert_says(&format!("./{file}: under mpiexec it loads Halyard"));
        }
        outcome
            .assert_says(&format!("work/{soname}, which it finds by its rpath"))
            .assert_says("halyard exec");
    }
}

#[test]
fn the_doctor_names_every_mpi_symbol_that_halyard_lacks_and_no_other() {
    let lacking = ["MPIX_Rare", "PMPI_Rare", "mpi_rare_", "__mpi_types_MOD_rare", "_ZNK3MPI4Comm4RareEv"];
    let each = |form: &str| lacking.map(|name| form.replace('@', name)).concat();
    let theirs = each("void @(void) {}\n") + "char ompi_rare_object[512];";
    let work = each("void @(void);\n")
        + "void MPI_Finalize(void), mpi_own(void), MPIX_Optional(void) __attribute__((weak));\n\
           void work(void) { MPI_Finalize(); mpi_own(); MPIX_Optional();"
        + &each("@();")
        + "}";
    // The program has its own copy of the object, and so seems to define it.
    let outer = "extern char ompi_rare_object[512];\nvoid work(void);\nvoid mpi_own(void) {}\n\
                 int main(void) { work(); return ompi_rare_object[0]; }";
    let then = "echo 'void MPI_Finalize(void) {}' >>theirs.c; cc -shared -fPIC theirs.c -Wl,-soname,libmpi.so.40 -o libmpi.so.40; \
                cc -shared -fPIC work.c $tied -o work.so; cc outer.c ./work.so $tied -o outer; halyard doctor ./outer";
    let job = with_program_tied_to("libmpi.so.40", then);
    let outcome = job.file("theirs.c", theirs).file("work.c", work).file("outer.c", outer).run();
    outcome.assert_failed().assert_says("PROBLEM  ./outer: Halyard lacks").assert_says("Remedy: rebuild");
    for name in lacking.into_iter().chain(["ompi_rare_object", "work.so:"]) {
        outcome.assert_says(name);
    }
    outcome.assert_never_says("MPI_Finalize").assert_never_says("mpi_own").assert_never_says("MPIX_Optional");
}

#[test]
fn the_doctor_finds_an_abi_that_halyard_lacks_behind_another_library() {
    let outcome =
        with_program_tied_to("libmpi.so.20", &format!("{BEHIND_A_LIBRARY}; halyard doctor ./outer")).run();
    outcome.assert_failed().assert_says("it needs libmpi.so.20, an MPI library whose ABI Halyard lacks");
}

#[test]
fn the_doctor_objects_to_two_interfaces_in_one_program_and_to_a_library_that_is_not_found() {
    let then = format!(
        "{BEHIND_A_LIBRARY}; mpicc -Wl,--no-as-needed ./work.so -o both; cp work.so gone.so; \
         cc ./gone.so $tied -o broken; rm gone.so; halyard doctor ./both ./broken"
    );
    let outcome = with_program_tied_to("libmpi.so.40", &then).run();
    outcome.assert_failed().assert_says("and Open MPI's ABI (libmpi.so.40), which cannot share a process");
    outcome.assert_says("./broken: it needs ./gone.so, which is not found");
}
