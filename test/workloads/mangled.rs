//! Spins in a method of a module.

mod shop {
    pub struct Basket(pub u64);

    impl Basket {
        #[inline(never)]
        pub fn price(&self) {
            for round in 0..self.0 {
                std::hint::black_box(round);
            }
        }
    }
}

fn main() {
    shop::Basket(std::hint::black_box(500_000_000)).price();
}
