//! Closures as goroutines, and a channel between them: rustc --edition 2021 workers.rs
//!
//! Rust assumes that a function stays on its thread: it caches the addresses of thread-locals, and
//! lets a value that is not Send live across any call. So `go` is unsafe, and `go_locked` is the
//! safe form, which costs a thread.

use std::os::raw::{c_int, c_void};
use std::io::{Error, ErrorKind, Result};
use std::marker::PhantomData;
use std::panic::{catch_unwind, AssertUnwindSafe};

#[link(name = "goro")]
extern "C" {
    fn goro_go(entry: extern "C" fn(*mut c_void), arg: *mut c_void) -> c_int;
    fn goro_lock_thread();
    fn goro_unlock_thread();
    fn goro_chan_new(elem_size: usize, capacity: usize) -> *mut c_void;
    fn goro_chan_set_destructor(ch: *mut c_void, drop: extern "C" fn(*mut c_void)) -> c_int;
    fn goro_chan_ref(ch: *mut c_void) -> *mut c_void;
    fn goro_chan_unref(ch: *mut c_void);
    fn goro_chan_send(ch: *mut c_void, elem: *const c_void) -> c_int;
    fn goro_chan_recv(ch: *mut c_void, elem: *mut c_void) -> c_int;
    fn goro_chan_close(ch: *mut c_void) -> c_int;
}

fn check(result: c_int) -> Result<()> {
    match result {
        0 => Ok(()),
        _ => Err(Error::from_raw_os_error(-result)),
    }
}

/// # Safety
/// No function that waits in `body` may use a thread-local, or hold a value that refers to one.
unsafe fn go<F: FnOnce() + Send + 'static>(body: F) -> Result<()> {
    extern "C" fn entry<F: FnOnce()>(arg: *mut c_void) {
        let body = unsafe { Box::from_raw(arg.cast::<F>()) };
        if catch_unwind(AssertUnwindSafe(body)).is_err() {
            std::process::abort(); // as in Go
        }
    }
    let arg = Box::into_raw(Box::new(body));
    let result = check(goro_go(entry::<F>, arg.cast()));
    if result.is_err() {
        drop(Box::from_raw(arg));
    }
    result
}

fn go_locked<F: FnOnce() + Send + 'static>(body: F) -> Result<()> {
    unsafe {
        go(move || {
            goro_lock_thread();
            body();
            goro_unlock_thread();
        })
    }
}

/// A counted reference to a channel. Values travel in boxes.
struct Chan<T>(*mut c_void, PhantomData<*mut T>);

unsafe impl<T: Send> Send for Chan<T> {}

impl<T> Chan<T> {
    fn new(capacity: usize) -> Result<Self> {
        extern "C" fn drop_box<T>(elem: *mut c_void) {
            drop(unsafe { Box::from_raw(*elem.cast::<*mut T>()) });
        }
        let ch = unsafe { goro_chan_new(std::mem::size_of::<*mut T>(), capacity) };
        if ch.is_null() {
            return Err(ErrorKind::OutOfMemory.into());
        }
        unsafe { goro_chan_set_destructor(ch, drop_box::<T>) };
        Ok(Chan(ch, PhantomData))
    }

    fn send(&self, value: T) -> Result<()> {
        let boxed = Box::into_raw(Box::new(value));
        let result = check(unsafe { goro_chan_send(self.0, std::ptr::addr_of!(boxed).cast()) });
        if result.is_err() {
            drop(unsafe { Box::from_raw(boxed) });
        }
        result
    }

    /// Fails with BrokenPipe once the channel is closed and drained.
    fn recv(&self) -> Result<T> {
        let mut boxed: *mut T = std::ptr::null_mut();
        check(unsafe { goro_chan_recv(self.0, std::ptr::addr_of_mut!(boxed).cast()) })?;
        Ok(*unsafe { Box::from_raw(boxed) })
    }

    fn close(&self) {
        unsafe { goro_chan_close(self.0) };
    }
}

impl<T> Clone for Chan<T> {
    fn clone(&self) -> Self {
        Chan(unsafe { goro_chan_ref(self.0) }, PhantomData)
    }
}

impl<T> Drop for Chan<T> {
    fn drop(&mut self) {
        unsafe { goro_chan_unref(self.0) }
    }
}

fn main() -> Result<()> {
    const WORKERS: usize = 1000;
    let words = Chan::<String>::new(0)?;
    let totals = Chan::<u64>::new(0)?;

    for _ in 0..WORKERS {
        let (words, totals) = (words.clone(), totals.clone());
        let add_squares = move || {
            let mut total = 0;
            while let Ok(word) = words.recv() {
                total += word.parse::<u64>().expect("a number").pow(2);
            }
            totals.send(total).expect("an open channel");
        };
        // SAFETY: it uses no thread-local.
        unsafe { go(add_squares) }?;
    }
    go_locked(move || {
        for number in 1..=1000 {
            words.send(number.to_string()).expect("an open channel");
        }
        words.close();
    })?;

    let sum = (0..WORKERS).map(|_| totals.recv()).sum::<Result<u64>>()?;
    println!("{WORKERS} workers added up {sum}");
    Ok(())
}
