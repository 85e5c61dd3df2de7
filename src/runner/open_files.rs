//! The limit on open files, which bounds how many connections a run can hold.

/// Open files that are not a trial's connection.
const SPARE_FILES: u64 = 64;

/// Raises the limit as far as `jobs` needs. Gives how many jobs fit under it, and the limit itself.
pub fn jobs_that_fit(jobs: usize, files_per_job: u64) -> (usize, u64) {
    let wanted = (jobs as u64).saturating_mul(files_per_job).saturating_add(SPARE_FILES);
    let limit = raise_open_file_limit(wanted.saturating_mul(2)).unwrap_or(wanted);
    let fitting = (limit.saturating_sub(SPARE_FILES) / files_per_job).max(1);
    (jobs.min(fitting as usize), limit)
}

/// Raises the limit toward `wanted`, as far as the system allows, and gives the limit that then holds.
#[cfg(unix)]
pub fn raise_open_file_limit(wanted: u64) -> Option<u64> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let limits = getrlimit(Resource::Nofile);
    let current = limits.current.unwrap_or(u64::MAX);
    let mut target = wanted.min(limits.maximum.unwrap_or(u64::MAX));
    // macOS reports no maximum, yet refuses a limit past a cap of its own, so smaller ones are tried.
    while target > current {
        if setrlimit(Resource::Nofile, Rlimit { current: Some(target), ..limits }).is_ok() {
            return Some(target);
        }
        target /= 2;
    }
    Some(current)
}

/// Other systems have no such limit.
#[cfg(not(unix))]
pub fn raise_open_file_limit(_wanted: u64) -> Option<u64> {
    None
}
