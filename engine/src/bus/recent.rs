//! Which conversations stay in memory. Any other is read again when it returns.

const IDLE_MS: u64 = 30 * 60 * 1000;
const BYTES_LIMIT: usize = 256 << 20;

pub struct Kept<T> {
    pub value: T,
    pub bytes: usize,
    pub used_at: u64,
}

/// The one that was used longest ago comes first.
pub struct Recent<T> {
    pub kept: Vec<Kept<T>>,
    limit: usize,
}

impl<T> Recent<T> {
    pub fn new(limit: usize) -> Self {
        Recent { kept: Vec::new(), limit }
    }

    /// Returns those that have to make room, since freeing them takes a while and needs no lock.
    pub fn keep(&mut self, value: T, bytes: usize, now: u64) -> Vec<Kept<T>> {
        let (mut count, mut total) =
            (self.kept.len(), self.kept.iter().map(|kept| kept.bytes).sum::<usize>() + bytes);
        let is_surplus = |kept: &mut Kept<T>| {
            let goes =
                count >= self.limit || total > BYTES_LIMIT || now.saturating_sub(kept.used_at) >= IDLE_MS;
            if goes {
                (count, total) = (count - 1, total - kept.bytes);
            }
            goes
        };
        let surplus = self.kept.extract_if(.., is_surplus).collect();
        self.kept.push(Kept { value, bytes, used_at: now });
        surplus
    }
}
