#[cfg(feature = "sysinfo")]
mod cpu;
