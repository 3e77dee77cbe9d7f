//! What a provider's prompt cache charges, and how long it lives.
//!
//! A cost is a size times a multiple of the input price, so it has the unit of the sizes that are given.

use crate::base::json::{Fields, Json};
use crate::provider::models::Model;

pub const MINUTE_MS: u64 = 60 * 1000;
pub const HOUR_MS: u64 = 60 * MINUTE_MS;
/// As multiples of the input price, alike on today's models.
pub const OUTPUT_PRICE: f64 = 5.0;
pub const HOUR_WRITE_PRICE: f64 = 2.0;
const HALF_DAY_WRITE_PRICE: f64 = 2.5;
/// Of the recorded requests that came after a pause of five minutes to an hour, this share missed.
const MISSES_AFTER_PAUSE: f64 = 0.37;
/// Providers cache nothing smaller.
const LEAST_CACHED_TOKENS: u64 = 4096;
/// After so many replies in a row that neither read nor wrote the cache, there is taken to be none.
const UNCACHED_REPLIES: u32 = 3;

/// What a request says of its cache.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Stated {
    pub lifetime_ms: Option<u64>,
    pub write: Option<f64>,
}

impl Stated {
    /// From the fields that a request body has for it.
    pub fn in_body(fields: &Fields) -> Stated {
        let asked = duration_ms(&fields.object("prompt_cache_options").string("ttl"))
            .or(duration_ms(&fields.string("prompt_cache_retention")));
        Stated { lifetime_ms: asked.or(marked_lifetime_ms(fields.get("cache_control"))), write: None }
    }
}

/// Such as `5m` or `12h`.
pub fn duration_ms(text: &str) -> Option<u64> {
    let units = [('s', 1000), ('m', MINUTE_MS), ('h', HOUR_MS)];
    units.into_iter().find_map(|(unit, ms)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(ms))
}

/// `marker` is a `cache_control`.
pub fn marked_lifetime_ms(marker: Json) -> Option<u64> {
    marker.is_object().then(|| duration_ms(&marker.fields().string("ttl")).unwrap_or(5 * MINUTE_MS))
}

/// The input tokens of one reply. `all` includes the other two.
#[derive(Debug, Clone, Copy, Default)]
pub struct Billed {
    pub all: u64,
    pub read: u64,
    pub written: u64,
}

/// What the replies in one conversation have shown of its cache.
#[derive(Debug, Clone, Copy, Default)]
pub struct Observed {
    /// Of the latest request.
    pub tokens: u64,
    uncached_replies: u32,
    /// The longest pause that the cache outlived, and the shortest that it did not.
    longest_hit_ms: u64,
    shortest_miss_ms: Option<u64>,
}

impl Observed {
    /// `idle_ms` is the pause before the request, if that sent again all of the one before it.
    pub fn hear(&mut self, billed: Billed, idle_ms: Option<u64>) {
        let earlier = std::mem::replace(&mut self.tokens, billed.all);
        let is_uncached = billed.all >= LEAST_CACHED_TOKENS && billed.read + billed.written == 0;
        self.uncached_replies = if is_uncached { self.uncached_replies + 1 } else { 0 };
        let Some(idle_ms) = idle_ms.filter(|_| earlier >= LEAST_CACHED_TOKENS) else { return };
        // The fixed start alone can be read from what other conversations left.
        if billed.read >= earlier / 10 * 9 {
            self.longest_hit_ms = self.longest_hit_ms.max(idle_ms);
        } else if idle_ms >= 5 * MINUTE_MS {
            self.shortest_miss_ms = Some(self.shortest_miss_ms.map_or(idle_ms, |known| known.min(idle_ms)));
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Terms {
    /// Both as multiples of the input price.
    pub read: f64,
    pub write: f64,
    /// From the start of the last request that used it. None if nothing says.
    pub lifetime_ms: Option<u64>,
}

impl Terms {
    pub fn new(model: Model, stated: Stated) -> Terms {
        let longer_write = match stated.lifetime_ms.unwrap_or(0) {
            _ if model.cache_write <= 1.0 => 0.0,
            ..HOUR_MS => 0.0,
            HOUR_MS => HOUR_WRITE_PRICE,
            _ => HALF_DAY_WRITE_PRICE,
        };
        Terms {
            read: model.cache_read,
            write: stated.write.unwrap_or(model.cache_write.max(longer_write)),
            lifetime_ms: model.fixed_lifetime_ms.or(stated.lifetime_ms).or(model.usual_lifetime_ms),
        }
    }

    /// What the replies have shown outranks what was said.
    pub fn corrected_by(self, observed: &Observed) -> Terms {
        if observed.uncached_replies >= UNCACHED_REPLIES {
            return Terms { read: 1.0, write: 1.0, lifetime_ms: Some(0) };
        }
        let lifetime_ms = self.lifetime_ms.or(observed.shortest_miss_ms.filter(|&miss| miss < HOUR_MS));
        let is_outlived = observed.longest_hit_ms >= lifetime_ms.unwrap_or(HOUR_MS);
        Terms {
            lifetime_ms: if is_outlived { Some(2 * observed.longest_hit_ms) } else { lifetime_ms },
            ..self
        }
    }

    /// The chance that the cache is still there.
    pub fn warmth(self, idle_ms: u64) -> f64 {
        match self.lifetime_ms {
            _ if idle_ms >= self.lifetime_ms.unwrap_or(HOUR_MS) => 0.0,
            None if idle_ms > 5 * MINUTE_MS => 1.0 - MISSES_AFTER_PAUSE,
            _ => 1.0,
        }
    }

    /// The input of one request, of which the cache holds `cached`. A ping is a request that it holds whole.
    pub fn request(self, size: f64, cached: f64) -> f64 {
        self.read * cached.min(size) + self.write * (size - cached).max(0.0)
    }

    /// What it costs now to take `saving` out of the `cached` text that comes after the first change.
    /// Below zero, it is a gain.
    pub fn rewrite(self, cached: f64, saving: f64, warmth: f64) -> f64 {
        self.request(cached - saving, 0.0) - self.request(cached, warmth * cached)
    }
}
