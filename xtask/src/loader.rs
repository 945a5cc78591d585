//! Which MPI libraries the processes of a job really loaded, from the loader's own report.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, process};

use halyard_harness::Job;

use crate::setup::Setup;
use crate::{Result, cache};

/// How the names of an MPI's libraries begin. The last two are Open MPI's lower layers.
const STEMS: [&str; 3] = ["libmpi", "libopen-pal", "libopen-rte"];

/// A folder with a report from each process of one job. On standard error a launcher may split their lines.
pub struct Reports(PathBuf);

impl Reports {
    pub fn new() -> Result<Reports> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name = format!("mpi-loaded-{}-{}", process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let folder = env::temp_dir().join(name);
        fs::create_dir(&folder).map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
        Ok(Reports(folder))
    }

    /// Makes `job` report here.
    pub fn watch(&self, job: Job) -> Job {
        job.env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", self.0.join("process"))
    }

    /// Each library of any MPI, as often as it was loaded.
    pub fn mpi_libraries(&self) -> Result<Vec<PathBuf>> {
        let is_of_mpi = |path: &&str| {
            path.rsplit_once('/').is_some_and(|(_, file)| STEMS.iter().any(|stem| file.starts_with(stem)))
        };
        let mut libraries = Vec::new();
        for report in cache::files(&self.0)? {
            let report = fs::read_to_string(report)?;
            let loaded = report.lines().filter_map(|line| Some(line.split_once("calling init: ")?.1));
            libraries.extend(loaded.filter(is_of_mpi).map(PathBuf::from));
        }
        Ok(libraries)
    }

    /// Fails unless the job loaded the libraries of `setup`, and those of no other MPI.
    pub fn expect_only(&self, setup: &Setup) -> Result {
        only_from(&setup.prefix, &self.mpi_libraries()?)
    }
}

impl Drop for Reports {
    fn drop(&mut self) {
        // A folder that stays behind spoils no verdict.
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn only_from(prefix: &Path, libraries: &[PathBuf]) -> Result {
    match libraries.iter().find(|path| !path.starts_with(prefix)) {
        Some(other) => {
            Err(format!("it loaded {}, which is not in {}", other.display(), prefix.display()).into())
        }
        None if libraries.is_empty() => Err("it loaded no MPI library".into()),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(processes: &[&[&str]]) -> bool {
        let reports = Reports::new().unwrap();
        for (id, paths) in processes.iter().enumerate() {
            let lines: String = paths.iter().map(|path| format!("  {id}:\tcalling init: {path}\n")).collect();
            fs::write(reports.0.join(format!("process.{id}")), lines).unwrap();
        }
        only_from("/ours".as_ref(), &reports.mpi_libraries().unwrap()).is_ok()
    }

    #[test]
    fn a_job_passes_only_if_it_loads_our_mpi_and_no_process_loads_another() {
        let ours: &[&str] = &["/lib/libc.so.6", "/ours/lib/libmpi.so.40"];
        assert!(passes(&[ours, ours]));
        assert!(!passes(&[&["/lib/libc.so.6"]]));
        assert!(!passes(&[ours, &["/ours-not/lib/libmpi_mpifh.so.40"]]));
        assert!(!passes(&[ours, &["/lib/libopen-pal.so.40"]]));
    }
}
