//! Instantiates the rarer forms of mangled names. It is compiled, not run.
use std::collections::{BTreeMap, HashMap};

fn of<T: ?Sized>() {}
fn with<const A: i8, const B: u128, const C: bool, const D: char>() {}
fn größe_大小() {}

fn main() {
    größe_大小();
    of::<(u8,)>();
    of::<[(i128, f32, *const str, *mut [u16]); 3]>();
    of::<for<'a, 'b> fn(&'a u8, &'b mut i16) -> &'a u8>();
    of::<unsafe extern "C" fn(i32, ...) -> !>();
    of::<extern "C-unwind" fn()>();
    of::<dyn Iterator<Item = u8> + Send>();
    of::<dyn for<'a> Fn(&'a (dyn Send + 'a)) -> Option<usize>>();
    with::<-128, { u128::MAX }, true, 'x'>();
    with::<0, 77, false, '\n'>();
    with::<1, 0, false, '\''>();
    with::<2, 1, true, '大'>();
    let squares: HashMap<_, _> = (0..9).map(|n| (n.to_string(), n * n)).collect();
    let sorted: BTreeMap<_, _> = squares.into_iter().collect();
    std::thread::spawn(move || println!("{sorted:?}")).join().unwrap();
}
