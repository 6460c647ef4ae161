//! A bounded set of tasks, in which nobody can crowd out another.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use tokio::task::{AbortHandle, JoinSet};

pub struct Crowd<Owner, T> {
    limit: usize,
    tasks: JoinSet<T>,
    oldest_first: Vec<(Owner, AbortHandle)>,
}

impl<Owner: Eq + Hash, T: Send + 'static> Crowd<Owner, T> {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            tasks: JoinSet::new(),
            oldest_first: Vec::new(),
        }
    }

    /// When it is full, this ends the oldest task of the owner who has the most, and gives that
    /// owner. Among equals, one who is not `favoured` goes first.
    pub fn admit(
        &mut self,
        owner: Owner,
        favoured: impl Fn(&Owner) -> bool,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Option<Owner> {
        self.oldest_first.retain(|(_, task)| !task.is_finished());
        self.oldest_first.push((owner, self.tasks.spawn(task)));
        if self.oldest_first.len() <= self.limit {
            return None;
        }
        let mut shares = HashMap::<_, usize>::new();
        for (owner, _) in &self.oldest_first {
            *shares.entry(owner).or_default() += 1;
        }
        let owners = self.oldest_first.iter().map(|(owner, _)| owner).enumerate();
        let (index, _) =
            owners.min_by_key(|(_, owner)| (Reverse(shares[owner]), favoured(owner)))?;
        let (owner, task) = self.oldest_first.remove(index);
        task.abort();
        Some(owner)
    }

    /// The result of a task that was not ended. Nothing, at once, while there is no task.
    pub async fn next(&mut self) -> Option<T> {
        loop {
            if let Ok(result) = self.tasks.join_next().await? {
                return Some(result);
            }
        }
    }
}
