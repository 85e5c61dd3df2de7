//! Runs against servers that misbehave, and runs that are stopped.

mod drawing;
mod faults;
mod keys;
mod llama_cpp;

mod resuming;
mod spending;
mod wire;
