//! A semaphore whose last places are kept for those who hold few.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock, Mutex};

use tokio::sync::oneshot;

use crate::lock;

/// Someone whose places are counted together, such as a tenant.
#[derive(Debug, Clone, Copy)]
pub struct Holder {
    id: u64,
    appetite: usize,
}

impl Holder {
    /// It gets another place only while it holds fewer than `appetite` times the number that are free. Alone, it can
    /// so have `appetite / (appetite + 1)` of them, and each further holder that is as greedy gets as many as it does.
    pub fn new(name: impl Hash, appetite: usize) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self { id: HASHER.hash_one(name), appetite }
    }
}

#[derive(Debug, Clone)]
pub struct Places(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    free: usize,
    held: HashMap<u64, usize>,
    queue: VecDeque<(Vec<Holder>, oneshot::Sender<Place>)>,
}

/// It is given back when dropped.
#[derive(Debug)]
pub struct Place {
    of: Places,
    holders: Vec<Holder>,
    /// How many places it counts as.
    size: usize,
}

impl State {
    fn take(&mut self, holders: &[Holder], size: usize) -> bool {
        let Some(left) = self.free.checked_sub(size) else { return false };
        let may_have = |holder: &Holder| {
            self.held.get(&holder.id).is_none_or(|held| held + size <= holder.appetite.saturating_mul(left + 1))
        };
        let is_granted = size == 0 || holders.iter().all(may_have);
        if is_granted {
            self.count(holders, size);
        }
        is_granted
    }

    fn count(&mut self, holders: &[Holder], size: usize) {
        self.free -= size;
        holders.iter().filter(|_| size > 0).for_each(|holder| *self.held.entry(holder.id).or_default() += size);
    }

    fn give_back(&mut self, holders: &[Holder], size: usize) {
        self.free += size;
        for holder in holders {
            if let Some(held) = self.held.remove(&holder.id).filter(|held| *held > size) {
                self.held.insert(holder.id, held - size);
            }
        }
    }
}

impl Places {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free: count, held: HashMap::new(), queue: VecDeque::new() })))
    }

    /// The place counts against each of the holders.
    pub fn try_take(&self, holders: &[Holder]) -> Option<Place> {
        let is_granted = lock(&self.0).take(holders, 1);
        is_granted.then(|| self.place(holders.into()))
    }

    /// Waits in order of arrival, but behind nobody who has had their share.
    pub async fn take(&self, holders: &[Holder]) -> Place {
        loop {
            let (grant, granted) = oneshot::channel();
            {
                let mut state = lock(&self.0);
                if state.take(holders, 1) {
                    return self.place(holders.into());
                }
                state.queue.push_back((holders.into(), grant));
            }
            if let Ok(place) = granted.await {
                return place;
            }
        }
    }

    /// One of no size, which can [grow](Place::grow_to).
    pub fn empty_place(&self) -> Place {
        Place { of: self.clone(), holders: Vec::new(), size: 0 }
    }

    fn place(&self, holders: Vec<Holder>) -> Place {
        Place { of: self.clone(), holders, size: 1 }
    }
}

impl Place {
    /// Counts it against a holder who wasn't known when it was taken. False if that one has had their share.
    pub fn assign(&mut self, holder: Holder) -> bool {
        self.change([&self.holders[..], &[holder]].concat(), self.size)
    }

    /// False if there is no room, or one of its holders has had their share.
    pub fn grow_to(&mut self, size: usize) -> bool {
        size <= self.size || self.change(self.holders.clone(), size)
    }

    fn change(&mut self, holders: Vec<Holder>, size: usize) -> bool {
        let mut state = lock(&self.of.0);
        state.give_back(&self.holders, self.size);
        let is_granted = state.take(&holders, size);
        if is_granted {
            (self.holders, self.size) = (holders, size);
        } else {
            state.count(&self.holders, self.size);
        }
        is_granted
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let (mut state, mut granted, mut at) = (lock(&self.of.0), Vec::new(), 0);
        state.give_back(&self.holders, self.size);
        let mut queue = std::mem::take(&mut state.queue);
        while let Some((holders, grant)) = queue.get(at).filter(|_| state.free > 0) {
            if grant.is_closed() {
                queue.remove(at);
            } else if state.take(holders, 1) {
                granted.extend(queue.remove(at));
            } else {
                at += 1;
            }
        }
        state.queue = queue;
        // A waiter that has just left drops its place, which takes the lock again.
        drop(state);
        granted.into_iter().for_each(|(holders, grant)| _ = grant.send(self.of.place(holders)));
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn all_for(places: &Places, name: &str) -> Vec<Place> {
        std::iter::from_fn(|| places.try_take(&[Holder::new(name, 3)])).collect()
    }

    #[test]
    fn a_greedy_holder_leaves_places_and_its_queue_delays_nobody() {
        let places = Places::new(16);
        let (mut held, greedy) = (all_for(&places, "greedy"), [Holder::new("greedy", 3)]);
        assert_eq!(held.len(), 12);
        let mut queued = Box::pin(places.take(&greedy));
        assert!(queued.as_mut().now_or_never().is_none());
        assert!(places.take(&[Holder::new("modest", 3)]).now_or_never().is_some());
        assert!(!places.try_take(&[]).unwrap().assign(greedy[0]));
        held.pop();
        assert!(queued.now_or_never().is_some());
    }

    #[test]
    fn a_place_grows_within_its_holders_share_and_the_first_may_be_of_any_size() {
        let places = Places::new(100);
        let [mut first, mut second, mut other] = ["greedy", "greedy", "modest"].map(|name| {
            let mut place = places.empty_place();
            assert!(place.assign(Holder::new(name, 1)));
            place
        });
        assert!(first.grow_to(40) && second.grow_to(10) && !second.grow_to(11));
        assert!(other.grow_to(50) && !other.grow_to(51));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_place_is_lost_or_made_up(steps in prop::collection::vec((0..5, 0..3_usize, 0..8_usize), 0..60)) {
            let places = Places::new(4);
            let (mut held, mut waiting) = (Vec::<Place>::new(), Vec::new());
            for (step, name, at) in steps {
                let (holder, places) = (Holder::new(name, 1), places.clone());
                match step {
                    0 => waiting.push(Box::pin(async move { places.take(&[holder]).await })),
                    1 if at < held.len() => drop(held.remove(at)),
                    2 if at < waiting.len() => drop(waiting.remove(at)),
                    3 if at < held.len() => _ = held[at].grow_to(name),
                    _ => held.extend(places.try_take(&[]).and_then(|mut place| place.assign(holder).then_some(place))),
                }
                waiting.retain_mut(|waiter| waiter.now_or_never().map(|place| held.push(place)).is_none());
                let taken: usize = held.iter().map(|place| place.size).sum();
                prop_assert!(taken <= 4 && (waiting.is_empty() || taken > 0));
            }
            drop((held, waiting));
            let state = lock(&places.0);
            prop_assert_eq!((state.free, state.held.len()), (4, 0));
        }
    }
}
