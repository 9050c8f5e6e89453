//! The real host, and what `export!` expands to. All of the SDK's unsafe code is here.
//!
//! Every import is given a pointer with the length of the same live buffer, and
//! the host keeps neither once it has returned.

use crate::abi::{Level, Op, ResultPart, Status, decode_lossy};
use crate::operation::Options;
use crate::{Context, Result};
use std::time::{Duration, SystemTime};

#[link(wasm_import_module = "sluice_v1")]
unsafe extern "C" {
    fn document_read(buf: *mut u8, cap: usize) -> isize;
    fn document_write(ptr: *const u8, len: usize);
    fn content_type_get(buf: *mut u8, cap: usize) -> isize;
    fn content_type_set(ptr: *const u8, len: usize);
    fn register_get(name: *const u8, name_len: usize, buf: *mut u8, cap: usize) -> isize;
    fn register_set(name: *const u8, name_len: usize, value: *const u8, value_len: usize);
    fn register_list(buf: *mut u8, cap: usize) -> isize;
    fn error_set(ptr: *const u8, len: usize);
    fn retry_after(milliseconds: i32);
    fn option_set(name: *const u8, name_len: usize, value: *const u8, value_len: usize);
    fn answer_read(part: i32, buf: *mut u8, cap: usize) -> isize;
    fn log(level: i32, ptr: *const u8, len: usize);
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn clock_time_get(clock: u32, precision: u64, time: *mut u64) -> i32;
    fn random_get(buf: *mut u8, len: usize) -> i32;
    fn poll_oneoff(subscriptions: *const [u64; 6], events: *mut [u64; 4], count: usize, ready: *mut usize) -> i32;
}

/// Heap reserved during initialisation, so that a small message never grows the memory.
const HEAP_BYTES: usize = 256 << 10;

pub fn initialize(hooks: &[fn()]) {
    // A panic aborts with a trap, and the host reports the error text along with it.
    std::panic::set_hook(Box::new(|panic| set_error(&panic.to_string())));
    hooks.iter().for_each(|hook| hook());
    drop(std::hint::black_box(Vec::<u8>::with_capacity(HEAP_BYTES)));
}

pub fn reseed(hook: fn([u8; 32])) -> i32 {
    let mut seed = [0; 32];
    Host.fill_random(&mut seed);
    hook(seed);
    0
}

pub fn run_step(handler: fn(&mut Context) -> Result) -> i32 {
    let Err(error) = handler(&mut Context::new(Host)) else { return 0 };
    set_error(&error.to_string());
    let Some(delay) = error.delay else { return 1 };
    unsafe { retry_after(delay.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i32::MAX)) };
    if error.is_throttle() { 3 } else { 2 }
}

fn set_error(reason: &str) {
    unsafe { error_set(reason.as_ptr(), reason.len()) }
}

/// Calls `reader` with a buffer, and again with a larger one if the value did not fit. Returns `None` if the value is absent.
fn read_into_vec(reader: impl Fn(*mut u8, usize) -> isize) -> Option<Vec<u8>> {
    let mut value = Vec::with_capacity(64);
    loop {
        let len = usize::try_from(reader(value.as_mut_ptr(), value.capacity())).ok()?;
        if len <= value.capacity() {
            // SAFETY: a value that fits has been written in full.
            unsafe { value.set_len(len) };
            return Some(value);
        }
        value = Vec::with_capacity(len);
    }
}

pub(crate) struct Host;

impl Host {
    pub(crate) fn document(&self) -> Vec<u8> {
        read_into_vec(|buf, cap| unsafe { document_read(buf, cap) }).expect("the document is 2 GiB or more")
    }

    pub(crate) fn set_document(&mut self, document: &[u8]) {
        unsafe { document_write(document.as_ptr(), document.len()) }
    }

    pub(crate) fn content_type(&self) -> String {
        decode_lossy(read_into_vec(|buf, cap| unsafe { content_type_get(buf, cap) }).unwrap_or_default())
    }

    pub(crate) fn set_content_type(&mut self, content_type: &str) {
        unsafe { content_type_set(content_type.as_ptr(), content_type.len()) }
    }

    pub(crate) fn register(&self, name: &str) -> Option<String> {
        read_into_vec(|buf, cap| unsafe { register_get(name.as_ptr(), name.len(), buf, cap) }).map(decode_lossy)
    }

    pub(crate) fn set_register(&mut self, name: &str, value: &str) {
        unsafe { register_set(name.as_ptr(), name.len(), value.as_ptr(), value.len()) }
    }

    pub(crate) fn register_names(&self) -> Vec<String> {
        let list = decode_lossy(read_into_vec(|buf, cap| unsafe { register_list(buf, cap) }).unwrap_or_default());
        list.split_terminator('\n').map(String::from).collect()
    }

    pub(crate) fn log(&mut self, level: Level, text: &str) {
        unsafe { log(level as i32, text.as_ptr(), text.len()) }
    }

    #[inline(always)]
    pub(crate) fn run_operation(&mut self, op: Op, name: &str, data: &[u8], options: Options) -> Result<(), Status> {
        for (name, value) in options {
            unsafe { option_set(name.as_ptr(), name.len(), value.as_ptr(), value.len()) }
        }
        match unsafe { op.import()(name.as_ptr(), name.len(), data.as_ptr(), data.len()) } {
            0 => Ok(()),
            2 => Err(Status::Retry),
            3 => Err(Status::NotFound),
            4 => Err(Status::Timeout),
            5 => Err(Status::Cancelled),
            _ => Err(Status::Failed),
        }
    }

    pub(crate) fn read_result(&self, part: ResultPart) -> Vec<u8> {
        read_into_vec(|buf, cap| unsafe { answer_read(part as i32, buf, cap) }).expect("the result is 2 GiB or more")
    }

    pub(crate) fn now(&self) -> SystemTime {
        let (realtime, mut nanoseconds) = (0, 0);
        assert_eq!(unsafe { clock_time_get(realtime, 1, &mut nanoseconds) }, 0, "clock_time_get failed");
        SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds)
    }

    pub(crate) fn fill_random(&mut self, buffer: &mut [u8]) {
        assert_eq!(unsafe { random_get(buffer.as_mut_ptr(), buffer.len()) }, 0, "random_get failed");
    }

    pub(crate) fn sleep(&mut self, duration: Duration) {
        let (monotonic, nanoseconds) = (1, duration.as_nanos().min(i64::MAX as u128) as u64);
        // WASI's layout: user data, tag (0 is a clock), clock, timeout, precision, flags (0 is relative).
        let subscription = [0, 0, monotonic, nanoseconds, 0, 0];
        assert_eq!(unsafe { poll_oneoff(&subscription, &mut [0; 4], 1, &mut 0) }, 0, "poll_oneoff failed");
    }
}
