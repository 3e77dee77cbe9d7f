//! Our claims to carry a harness's requests, in the jev-bus v1 registry.

use anyhow::{Result, anyhow};
use jev_engine::compat::bus_v1;
use jev_engine::compat::bus_v1::{Fault, PACKAGE, Registry};
use jev_native::Home;

use crate::plan::{Section, Step};

pub struct CarrierClaims<'a> {
    bus: &'a Home,
    force: bool,
    /// Each host, and whether its slot is taken or given up.
    changes: Vec<(&'static str, bool)>,
}

fn explain(fault: Fault) -> anyhow::Error {
    anyhow!("{fault}; or go on without it, with --no-bus")
}

impl<'a> CarrierClaims<'a> {
    pub fn new(bus: &'a Home, force: bool) -> CarrierClaims<'a> {
        CarrierClaims { bus, force, changes: Vec::new() }
    }

    pub fn plan(&mut self, section: &mut Section, will_carry: bool) -> Result<()> {
        let (host, mut registry) = (section.harness.name(), Registry::load(self.bus).map_err(explain)?);
        let holder = registry.carrier(host);
        if (holder.as_deref() == Some(PACKAGE)) == will_carry {
            return Ok(());
        }
        if let Some(holder) = holder.filter(|_| will_carry).as_deref().map(jev_engine::base::words::tame) {
            bus_v1::claim(&mut registry, host, self.force).map_err(explain)?;
            if registry.carrier(host).as_deref() != Some(PACKAGE) {
                section.notes.push(format!(
                    "{holder} keeps the jev-bus v1 slot, so our plugin leaves requests alone. --force-carrier takes it."
                ));
                return Ok(());
            }
            section
                .notes
                .push(format!("{holder} gives up the jev-bus v1 slot. Its own installer takes it back."));
        }
        let action = if will_carry { "add" } else { "remove" };
        section.steps.push(Step {
            action,
            what: "carrier slot",
            path: self.bus.path().join(bus_v1::FILE),
            command: None,
        });
        self.changes.push((host, will_carry));
        Ok(())
    }

    pub fn apply(&self) -> Result<()> {
        if self.changes.is_empty() {
            return Ok(());
        }
        let change = |registry: &mut Registry| {
            self.changes.iter().try_for_each(|&(host, is_taken)| match is_taken {
                true => bus_v1::claim(registry, host, self.force).map(drop),
                false => {
                    registry.release(PACKAGE, host);
                    Ok(())
                }
            })
        };
        Registry::update(self.bus, change).map_err(explain)
    }
}

/// Says so if another package carries this harness's requests.
pub fn rival(registry: &Registry, harness: &str) -> Option<String> {
    let holder = registry.carrier(harness).filter(|holder| holder != PACKAGE)?;
    let holder = jev_engine::base::words::tame(&holder);
    Some(format!("{holder} holds the jev-bus v1 slot; `jev-wasm install --force-carrier --apply` takes it"))
}
