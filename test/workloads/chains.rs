//! Known call chains in Rust. As in chains.c, a thread's comm says which one it is in.
use std::hint::black_box;

fn set_comm(name: &str) {
    std::fs::write("/proc/thread-self/comm", name).unwrap();
}

#[no_mangle]
#[inline(never)]
pub fn spin() {
    for i in 0..400_000_000u64 {
        black_box(i);
    }
}

#[no_mangle]
#[inline(never)]
pub fn work(chain: &str) {
    set_comm(chain);
    spin();
    set_comm("between");
    black_box(chain);
}

#[no_mangle]
#[inline(never)]
pub fn in_main() {
    work("plain");
    black_box(1);
}

#[no_mangle]
#[inline(never)]
pub fn in_thread() {
    work("thread");
    black_box(2);
}

fn main() {
    in_main();
    std::thread::spawn(in_thread).join().unwrap();
}
