// panics COUNT: serves COUNT requests on four threads, of which one in four panics, and prints a
// sum of the answers.
use std::hint::black_box;
use std::{env, panic, thread};

#[inline(never)]
fn parse(request: u64) -> String {
    assert!(request % 4 != 0, "bad request");
    request.to_string()
}

#[no_mangle]
#[inline(never)]
fn handle(request: u64) -> u64 {
    let prefix = black_box(String::from("answer "));
    (prefix + &parse(request)).bytes().map(u64::from).sum()
}

fn main() {
    let count: u64 = env::args().nth(1).unwrap().parse().unwrap();
    panic::set_hook(Box::new(|_| ()));
    let serve = move || {
        (0..count / 4)
            .map(|request| panic::catch_unwind(|| handle(request)).unwrap_or(1))
            .sum::<u64>()
    };
    let threads: Vec<_> = (0..4).map(|_| thread::spawn(serve)).collect();
    let sum: u64 = threads.into_iter().map(|it| it.join().unwrap()).sum();
    eprintln!("sum {sum}");
}
