//! The SDK for writing Sluice channels in Rust.
//!
//! ```
//! use sluice_guest::{Context, Result};
//!
//! sluice_guest::export!(process: greet);
//!
//! fn greet(c: &mut Context) -> Result {
//!     let name = String::from_utf8(c.document())?;
//!     c.set_document(format!("Hello, {name}"));
//!     c.set_edge("greeted");
//!     Ok(())
//! }
//!
//! let outcome = sluice_guest::testing::Test::new("Ada").run(greet);
//! assert_eq!(outcome.text(), "Hello, Ada");
//! assert!(outcome.took("greeted"));
//! ```
//!
//! Give the crate `crate-type = ["cdylib"]`, and build it with
//! `cargo build --release --target wasm32-unknown-unknown`. On other targets
//! the same handler runs under [`testing`].

#![warn(missing_docs)]

mod abi;
mod capabilities;
mod concurrent;
mod context;
mod error;
mod messaging;
mod operation;
mod results;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wasm;

pub use abi::{Level, Status};
pub use capabilities::{Http, HttpResponse};
pub use concurrent::{Handle, Pending};
pub use context::Context;
pub use error::{Error, Result};
pub use messaging::{Call, Emit, Notify, Reply, Request, Response};

/// Exports a module's handlers, each a `fn(&mut Context) -> Result`. Only
/// `process` is required; the others follow it in this order.
///
/// ```
/// # use sluice_guest::{Context, Result};
/// # fn price(_: &mut Context) -> Result { Ok(()) }
/// # use {price as check, price as report};
/// # fn load_tables() {}
/// # fn seed_generator(_: [u8; 32]) {}
/// sluice_guest::export! {
///     process: price,
///     validate: check,        // before a message is accepted
///     handle_results: report, // after a queued message's last attempt
///     init: load_tables,      // once; every message starts with the statics that it sets
///     reseed: seed_generator, // before each message, with a new seed for the generators that init created
/// }
/// ```
#[macro_export]
macro_rules! export {
    (
        process: $process:expr
        $(, validate: $validate:expr)?
        $(, handle_results: $results:expr)?
        $(, init: $init:expr)?
        $(, reseed: $reseed:expr)?
        $(,)?
    ) => {
        $crate::export!(@step "process", $process);
        $($crate::export!(@step "validate", $validate);)?
        $($crate::export!(@step "handle_results", $results);)?
        $($crate::export!(@reseed $reseed);)?
        $(#[allow(dead_code)] const _: fn() = $init;)?
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            #[unsafe(export_name = "_initialize")]
            extern "C" fn sluice_initialize() {
                $crate::wasm::initialize(&[$($init)?]);
            }
        };
    };
    (@reseed $hook:expr) => {
        #[allow(dead_code)]
        const _: fn([u8; 32]) = $hook;
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            #[unsafe(export_name = "reseed")]
            extern "C" fn sluice_reseed() -> i32 {
                $crate::wasm::reseed($hook)
            }
        };
    };
    (@step $name:literal, $handler:expr) => {
        // A native build has no exports, but checks the handler and counts it as used.
        #[allow(dead_code)]
        const _: fn(&mut $crate::Context) -> $crate::Result = $handler;
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            #[unsafe(export_name = $name)]
            extern "C" fn sluice_step() -> i32 {
                $crate::wasm::run_step($handler)
            }
        };
    };
}
