//! What tower-shed is measured with. It is not published.
//!
//! A [`workload`] describes traffic. The [`simulation`] plays it in virtual time and the [`socket`]
//! driver against a real server, and both return a [`score::Outcome`]. [`services`] plays one
//! against services that call each other, in either way.
//!
//! ```
//! use lab::simulation::{self, Front};
//! use lab::workload::{Resource, Stream, Workload};
//!
//! let surge = Workload::named("surge", [Resource::pool(4)])
//!     .unscored_phase(3.0, [Stream::new(100.0, 0.02)])
//!     .scored_phase(8.0, [Stream::new(800.0, 0.02)]);
//! let goodput = |front| simulation::run(&surge, front).goodput();
//! assert!(goodput(Front::shed()) > 0.8 && goodput(Front::Bare) < 0.2);
//! ```

#![forbid(unsafe_code)]

pub mod report;
pub mod score;
pub mod services;
pub mod simulation;
pub mod socket;
pub mod workload;
