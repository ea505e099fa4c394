//! SIGINT and SIGTERM handling for commands that clean up before they exit.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};

/// Returns a flag that the first signal sets. A second signal terminates the process immediately.
pub fn register_interrupt_flag() -> io::Result<Arc<AtomicBool>> {
    let interrupt_flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&interrupt_flag))?;
        signal_hook::flag::register(signal, Arc::clone(&interrupt_flag))?;
    }
    Ok(interrupt_flag)
}
