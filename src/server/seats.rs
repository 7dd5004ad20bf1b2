//! A bound on open connections under which a new one never waits: it takes the seat of the oldest.
//!
//! A connection whose caller has shown a secret moves to seats of its own. So whoever floods the port
//! displaces only connections like their own, and one that is new has time for its first request.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use crate::shared::Latch;

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Stranger,
    Trusted,
}

pub struct Seats {
    /// For each standing.
    limit: usize,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    arrivals: u64,
    /// By standing, and then by the order of arrival.
    by_standing: [BTreeMap<u64, Latch>; 2],
}

/// It is given up when it is dropped.
pub struct Seat {
    seats: Arc<Seats>,
    number: u64,
    /// Set when another connection needs the seat.
    pub displaced: Latch,
}

impl Seats {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, taken: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>) -> Seat {
        let mut taken = self.taken.lock();
        taken.arrivals += 1;
        let seat = Seat { seats: self.clone(), number: taken.arrivals, displaced: Latch::default() };
        self.place(&mut taken, &seat, Standing::Stranger);
        seat
    }

    fn place(&self, taken: &mut Taken, seat: &Seat, standing: Standing) {
        let row = &mut taken.by_standing[standing as usize];
        if row.len() >= self.limit {
            row.pop_first().into_iter().for_each(|(_, displaced)| displaced.set());
        }
        row.insert(seat.number, seat.displaced.clone());
    }
}

impl Seat {
    pub fn trust(&self) {
        let mut taken = self.seats.taken.lock();
        if taken.by_standing[Standing::Stranger as usize].remove(&self.number).is_some() {
            self.seats.place(&mut taken, self, Standing::Trusted);
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.taken.lock().by_standing.iter_mut().for_each(|row| _ = row.remove(&self.number));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn displaced(seats: &[Seat]) -> Vec<bool> {
        seats.iter().map(|seat| seat.displaced.is_set()).collect()
    }

    #[test]
    fn a_new_connection_displaces_the_oldest() {
        let seats = Seats::new(2);
        assert_eq!(displaced(&[seats.take(), seats.take(), seats.take()]), [true, false, false]);
    }

    #[test]
    fn no_number_of_strangers_displaces_a_trusted_connection() {
        let seats = Seats::new(2);
        let trusted = seats.take();
        trusted.trust();
        let _strangers = [(); 10].map(|()| seats.take());
        assert!(!trusted.displaced.is_set());
    }

    #[test]
    fn a_closed_connection_frees_its_seat() {
        let seats = Seats::new(2);
        let first = seats.take();
        drop(seats.take());
        assert_eq!(displaced(&[first, seats.take()]), [false, false]);
    }
}
