//! What is measured, and the target of each figure.

mod calls;
mod files;
mod languages;
mod messages;

use std::ops::RangeInclusive;

use crate::setup::{Interface, Setup};

const K: usize = 1 << 10;
const M: usize = 1 << 20;

/// Our time over the best peer's, for every figure that has no target of its own.
pub const USUAL_TARGET: f64 = 1.05;
/// The same for a file case, and what the geometric mean of all their ratios aims at.
pub const FILE_TARGET: f64 = 1.1;
pub const FILE_MEAN_TARGET: f64 = 0.6;
/// Likewise for the calls.
pub const CALL_TARGET: f64 = 1.1;
pub const CALL_MEAN_TARGET: f64 = 0.5;
/// What the geometric mean of the large fresh and cold figures aims at.
pub const FRESH_MEAN_TARGET: f64 = 0.75;

/// The ping-pong in C that shares its launch with those in Fortran.
pub const FORTRAN_BASE: &str = "fortran-c";
/// A case's time over that of its base.
pub const BASE_TARGET: f64 = 1.05;

/// The program that gives a case's figures.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// A pattern of `mpi-tests/bench/patterns.c`.
    Pattern(&'static str),
    /// A pattern of `patterns.c` when it is linked with the steps in `mpi-tests/bench/fortran`.
    Fortran(&'static str),
    /// A pattern of `mpi-tests/bench/python`, for MPIs with either ABI.
    Python(&'static str),
    /// A pattern of `mpi-tests/bench/rust`, for MPIs with the MPICH ABI.
    Rust(&'static str),
    /// A case of `mpi-tests/bench/files.c`.
    File(&'static str),
    /// A call of `mpi-tests/bench/calls.c`. Only those of one family share a launch.
    Call { family: &'static str, name: &'static str },
    /// A ready-built OSU benchmark, which only MPIs with the MPICH ABI can run.
    Osu(&'static str),
    /// The wall time of a job that only starts and finishes.
    StartUp,
    /// The transforms of `mpi-tests/bench/fft.c`, for MPIs with either ABI.
    Fft,
    /// The main loop of a LAMMPS melt.
    Lammps,
    /// A pattern of `patterns.c`, built for one interface and run on Halyard alone.
    Built(Interface, &'static str),
    /// The wall time of Debian's HPC Challenge, which only MPIs with Open MPI's ABI can run.
    Hpcc,
    /// Debian's Quantum ESPRESSO by its own clock, on the same MPIs.
    Espresso,
}

/// One pattern at several sizes. Every figure is a time in microseconds.
#[derive(Clone)]
pub struct Case {
    pub name: &'static str,
    pub about: &'static str,
    pub source: Source,
    pub ranks: usize,
    pub tcp: bool,
    pub sizes: Vec<usize>,
    /// The sizes that have a target of their own.
    pub targets: Vec<(RangeInclusive<usize>, f64)>,
    /// A size whose target is this many times the floor, if that is the stricter one.
    pub floor_target: Option<(usize, f64)>,
    /// The case that does the same through another binding or interface, and that this one is judged against.
    pub base: Option<&'static str>,
}

impl Case {
    fn new(name: &'static str, about: &'static str, source: Source, sizes: &[usize]) -> Case {
        let sizes = sizes.to_vec();
        Case {
            name,
            about,
            source,
            ranks: 2,
            tcp: false,
            sizes,
            targets: Vec::new(),
            floor_target: None,
            base: None,
        }
    }

    fn on(self, ranks: usize) -> Case {
        Case { ranks, ..self }
    }

    fn over_tcp(self) -> Case {
        Case { tcp: true, ..self }
    }

    fn against(self, base: &'static str) -> Case {
        Case { base: Some(base), ..self }
    }

    fn aiming(self, targets: &[(usize, f64)]) -> Case {
        targets.iter().fold(self, |case, &(size, target)| case.aiming_over(size..=size, target))
    }

    fn aiming_over(mut self, sizes: RangeInclusive<usize>, target: f64) -> Case {
        self.targets.push((sizes, target));
        self
    }

    /// Aims to be no slower than the best peer at any of its sizes.
    fn matching(self) -> Case {
        Case { targets: self.sizes.iter().map(|&size| (size..=size, 1.0)).collect(), ..self }
    }

    pub fn own_target(&self, size: usize) -> Option<f64> {
        self.targets.iter().find(|(sizes, _)| sizes.contains(&size)).map(|(_, target)| *target)
    }

    pub fn target(&self, size: usize) -> f64 {
        self.own_target(size).unwrap_or(match self.source {
            Source::File(_) => FILE_TARGET,
            Source::Call { .. } => CALL_TARGET,
            _ => USUAL_TARGET,
        })
    }

    pub fn is_file(&self) -> bool {
        matches!(self.source, Source::File(_))
    }

    pub fn is_call(&self) -> bool {
        self.family().is_some()
    }

    /// None unless it is a call.
    pub fn family(&self) -> Option<&'static str> {
        if let Source::Call { family, .. } = self.source { Some(family) } else { None }
    }

    /// Whether it moves 1 MiB or more that was just written, or that no cache holds.
    pub fn is_large_and_fresh_or_cold(&self, size: usize) -> bool {
        size >= M && ["fresh", "cold"].iter().any(|stem| self.name.starts_with(stem))
    }

    pub fn is_fortran(&self) -> bool {
        matches!(self.source, Source::Fortran(_))
    }

    /// Whether a run takes so long that the cores may move several times during it.
    pub fn is_long(&self) -> bool {
        matches!(self.source, Source::Hpcc | Source::Espresso)
    }

    pub fn is_of_interface(&self) -> bool {
        matches!(self.source, Source::Built(..))
    }

    /// Whether `setup` takes part in it.
    pub fn runs_on(&self, setup: &Setup) -> bool {
        // A Halyard that lacks a library must fail, and not be passed over.
        let has = |interface| setup.is_halyard() || setup.library(interface).is_ok();
        setup.tcp == self.tcp
            && match self.source {
                Source::Osu(_) | Source::Lammps | Source::Rust(_) => has(Interface::Mpich),
                Source::Python(_) | Source::Fft => has(setup.interface()),
                Source::Hpcc | Source::Espresso => has(Interface::OpenMpi),
                Source::Built(..) => setup.is_halyard(),
                Source::Pattern(_)
                | Source::Fortran(_)
                | Source::File(_)
                | Source::Call { .. }
                | Source::StartUp => true,
            }
    }

    /// What its program calls it, if that is one of `mpi-tests/bench`.
    pub fn pattern(&self) -> Option<&'static str> {
        match self.source {
            Source::Pattern(name)
            | Source::Fortran(name)
            | Source::Python(name)
            | Source::Rust(name)
            | Source::File(name)
            | Source::Call { name, .. }
            | Source::Built(_, name) => Some(name),
            Source::Fft => Some("fft"),
            _ => None,
        }
    }
}

pub fn all() -> Vec<Case> {
    [messages::all(), open_mpi(), languages::all(), files::all(), calls::all()].concat()
}

fn open_mpi() -> Vec<Case> {
    let built =
        |name, about, interface, pattern| Case::new(name, about, Source::Built(interface, pattern), &[8]);
    let (mpich, open_mpi) = (Interface::Mpich, Interface::OpenMpi);
    vec![
        Case::new("ompi-hpcc", "HPC Challenge as Debian built it for Open MPI", Source::Hpcc, &[0]),
        Case::new("ompi-hpcc-8", "8 ranks", Source::Hpcc, &[0]).on(8),
        Case::new(
            "ompi-espresso",
            "Quantum ESPRESSO as Debian built it for Open MPI",
            Source::Espresso,
            &[0],
        ),
        Case::new("ompi-espresso-8", "8 ranks", Source::Espresso, &[0]).on(8),
        built("abi-mpich-latency", "latency on Halyard alone, built by its mpicc", mpich, "latency"),
        built("abi-mpich-stream", "stream, likewise", mpich, "stream"),
        built("abi-ompi-latency", "latency on Halyard alone, built for Open MPI", open_mpi, "latency")
            .against("abi-mpich-latency"),
        built("abi-ompi-stream", "stream, likewise", open_mpi, "stream").against("abi-mpich-stream"),
    ]
}
