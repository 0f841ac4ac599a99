//! Whatever arrives while one group runs goes into the next. There is no timer, so a lone request never waits.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use crate::lock;

const MAX_MEMBERS: usize = 64;

type Waiting<M, A> = (M, oneshot::Sender<A>);
/// A key is here for as long as one of its groups is running.
type Queues<K, M, A> = Mutex<HashMap<K, VecDeque<Waiting<M, A>>>>;

/// Groups members `M` that have the same key, and gives each its own answer `A`.
#[derive(Debug)]
pub struct Combiner<K, M, A>(Arc<Queues<K, M, A>>);

impl<K, M, A> Default for Combiner<K, M, A> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Eq + Hash + Clone + Send + 'static, M: Send + 'static, A: Send + 'static> Combiner<K, M, A> {
    /// `run` answers a group in its order. It may be given others' members too, so it must depend on the key alone.
    ///
    /// A group begins after all its members have joined, and runs to its end even if they leave. None if `run` gave
    /// this member no answer.
    pub async fn join<F>(&self, key: K, member: M, run: impl Fn(Vec<M>) -> F + Send + 'static) -> Option<A>
    where
        F: Future<Output = Vec<A>> + Send,
    {
        let (reply, answer) = oneshot::channel();
        let is_first = match lock(&self.0).entry(key.clone()) {
            Entry::Occupied(mut queue) => {
                queue.get_mut().push_back((member, reply));
                false
            }
            Entry::Vacant(place) => {
                place.insert([(member, reply)].into());
                true
            }
        };
        if is_first {
            let mut turn = Turn { queues: self.0.clone(), key: Some(key) };
            tokio::spawn(async move {
                while let Some((members, replies)) = turn.next_group() {
                    let answers = run(members).await;
                    replies.into_iter().zip(answers).for_each(|(reply, answer)| _ = reply.send(answer));
                }
            });
        }
        answer.await.ok()
    }
}

/// The duty to run a key's groups, until none is left.
struct Turn<K: Eq + Hash, M, A> {
    queues: Arc<Queues<K, M, A>>,
    key: Option<K>,
}

impl<K: Eq + Hash, M, A> Turn<K, M, A> {
    fn next_group(&mut self) -> Option<(Vec<M>, Vec<oneshot::Sender<A>>)> {
        let mut queues = lock(&self.queues);
        let queue = queues.get_mut(self.key.as_ref()?)?;
        queue.retain(|(_, reply)| !reply.is_closed());
        if queue.is_empty() {
            queues.remove(&self.key.take()?);
            return None;
        }
        Some(queue.drain(..queue.len().min(MAX_MEMBERS)).unzip())
    }
}

/// After a panic, the key must not look busy for ever.
impl<K: Eq + Hash, M, A> Drop for Turn<K, M, A> {
    fn drop(&mut self) {
        self.key.take().map(|key| lock(&self.queues).remove(&key));
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::join_all;
    use tokio::sync::{Semaphore, mpsc};

    use super::*;

    #[tokio::test]
    async fn what_arrives_during_one_group_forms_the_next_and_other_keys_go_ahead() {
        let (combiner, (begun, mut groups)) = (Combiner::default(), mpsc::unbounded_channel());
        let gate = Arc::new(Semaphore::new(0));
        let join = |key: char, member: u32| {
            let (gate, begun) = (gate.clone(), begun.clone());
            let run = move |members: Vec<u32>| {
                let (gate, _) = (gate.clone(), begun.send(members.clone()));
                async move { gate.acquire().await.map(|_| members.iter().map(|n| n * 10).collect()).unwrap() }
            };
            let mut joined = Box::pin(combiner.join(key, member, run));
            assert!(joined.as_mut().now_or_never().is_none());
            joined
        };
        let first = join('a', 1);
        assert_eq!(groups.recv().await.unwrap(), [1]);
        let (second, left, third, other) = (join('a', 2), join('a', 3), join('a', 4), join('b', 5));
        assert_eq!(groups.recv().await.unwrap(), [5]);
        drop(left);
        gate.add_permits(1);
        assert_eq!(join_all([first, second, third, other]).await, [10, 20, 40, 50].map(Some));
        assert_eq!(groups.recv().await.unwrap(), [2, 4]);
    }

    #[tokio::test]
    async fn a_group_that_panics_leaves_its_key_usable() {
        let combiner = Combiner::default();
        let halve = async |members: Vec<u32>| members.iter().map(|n| 10 / n).collect();
        assert_eq!(combiner.join((), 0, halve).await, None);
        assert_eq!(combiner.join((), 2, halve).await, Some(5));
    }
}
