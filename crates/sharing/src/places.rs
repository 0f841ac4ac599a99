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
}

impl State {
    fn take(&mut self, holders: &[Holder]) -> bool {
        let may_have = |holder: &Holder| self.held.get(&holder.id).is_none_or(|n| *n < holder.appetite * self.free);
        let is_granted = self.free > 0 && holders.iter().all(may_have);
        if is_granted {
            self.free -= 1;
            holders.iter().for_each(|holder| *self.held.entry(holder.id).or_default() += 1);
        }
        is_granted
    }

    fn give_back(&mut self, holders: &[Holder]) {
        self.free += 1;
        for holder in holders {
            if let Some(count @ 2..) = self.held.remove(&holder.id) {
                self.held.insert(holder.id, count - 1);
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
        let is_granted = lock(&self.0).take(holders);
        is_granted.then(|| self.place(holders.into()))
    }

    /// Waits in order of arrival, but behind nobody who has had their share.
    pub async fn take(&self, holders: &[Holder]) -> Place {
        loop {
            let (grant, granted) = oneshot::channel();
            {
                let mut state = lock(&self.0);
                if state.take(holders) {
                    return self.place(holders.into());
                }
                state.queue.push_back((holders.into(), grant));
            }
            if let Ok(place) = granted.await {
                return place;
            }
        }
    }

    fn place(&self, holders: Vec<Holder>) -> Place {
        Place { of: self.clone(), holders }
    }
}

impl Place {
    /// Counts it against a holder who wasn't known when it was taken. False if that one has had their share.
    pub fn assign(&mut self, holder: Holder) -> bool {
        let (mut state, holders) = (lock(&self.of.0), [&self.holders[..], &[holder]].concat());
        state.give_back(&self.holders);
        let is_granted = state.take(&holders);
        if is_granted {
            self.holders = holders;
        } else {
            state.free -= 1;
            self.holders.clear();
        }
        is_granted
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let (mut state, mut granted, mut at) = (lock(&self.of.0), Vec::new(), 0);
        state.give_back(&self.holders);
        let mut queue = std::mem::take(&mut state.queue);
        while let Some((holders, grant)) = queue.get(at).filter(|_| state.free > 0) {
            if grant.is_closed() {
                queue.remove(at);
            } else if state.take(holders) {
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

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_place_is_lost_or_made_up(steps in prop::collection::vec((0..4, 0..3, 0..8_usize), 0..60)) {
            let places = Places::new(4);
            let (mut held, mut waiting) = (Vec::<Place>::new(), Vec::new());
            for (step, name, at) in steps {
                let (holder, places) = (Holder::new(name, 1), places.clone());
                match step {
                    0 => waiting.push(Box::pin(async move { places.take(&[holder]).await })),
                    1 if at < held.len() => drop(held.remove(at)),
                    2 if at < waiting.len() => drop(waiting.remove(at)),
                    _ => held.extend(places.try_take(&[]).and_then(|mut place| place.assign(holder).then_some(place))),
                }
                waiting.retain_mut(|waiter| waiter.now_or_never().map(|place| held.push(place)).is_none());
                prop_assert!(held.len() <= 4 && (waiting.is_empty() || !held.is_empty()));
            }
            drop((held, waiting));
            let state = lock(&places.0);
            prop_assert_eq!((state.free, state.held.len()), (4, 0));
        }
    }
}
