//! No file command loses data, or reports success for a wrong copy.

mod changing_source;
#[cfg(target_os = "linux")]
mod durability;
mod publishing;
mod store_guard;
