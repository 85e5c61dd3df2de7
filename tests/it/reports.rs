//! `report`, `compare`, `merge` and the gate.

mod browser;
mod compare;
mod formats;
mod gate;
mod masking;
mod merge;
mod played;
mod replays;
mod saved;
