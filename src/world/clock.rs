//! Stops SQLite's own clock at the pack's `now`.
//!
//! That way `date('now')` and `DEFAULT CURRENT_TIMESTAMP` give the same answer in a proof, in a trial and next year.
//! SQLite reads the time from its VFS, its layer over the operating system. This is the default VFS with that one
//! function changed.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::sync::Once;

use rusqlite::ffi;

const VFS_NAME: &CStr = c"redtape-fixed-clock";

thread_local! {
    /// Milliseconds since the Julian epoch.
    static NOW: Cell<i64> = const { Cell::new(0) };
}

/// Sets the time for the SQL that this thread runs from now on.
pub fn set(julian_millis: i64) {
    NOW.set(julian_millis);
}

/// Registers the VFS, and returns the name to open connections with.
pub fn vfs() -> &'static CStr {
    static REGISTER: Once = Once::new();
    // SAFETY: SQLite's default VFS lives for ever and is plain data. The copy is leaked, so it lives for ever too.
    REGISTER.call_once(|| unsafe {
        if let Some(default) = ffi::sqlite3_vfs_find(std::ptr::null()).as_ref() {
            let stopped =
                ffi::sqlite3_vfs { zName: VFS_NAME.as_ptr(), xCurrentTimeInt64: Some(current_time), ..*default };
            ffi::sqlite3_vfs_register(Box::leak(Box::new(stopped)), 0);
        }
    });
    VFS_NAME
}

unsafe extern "C" fn current_time(_: *mut ffi::sqlite3_vfs, out: *mut ffi::sqlite3_int64) -> c_int {
    // SAFETY: SQLite passes a place for one integer.
    unsafe { out.write(NOW.get()) };
    ffi::SQLITE_OK
}
