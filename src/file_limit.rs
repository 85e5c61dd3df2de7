//! The system's limit on the files that this process may have open.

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
