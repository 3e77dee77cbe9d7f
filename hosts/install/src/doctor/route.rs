//! Whether a harness that is started here would reach a running proxy, and could recall.

use anyhow::{Context, Result, bail, ensure};
use jev_engine::bus::last_run::{LastRun, wrap_of};
use jev_proxy::control::Status;
use jev_proxy::front::route_in;
use jev_proxy::running::Running;
use url::Url;

use super::{Examination, Finding};
use crate::REPAIR;
use crate::harness::Harness;
use crate::proxied::layers::{Layers, Source};
use crate::proxied::{BaseUrl, Proxied, Start, codex, gemini, require_loopback};
use crate::record::{Install, Part};
use crate::service::{self, Service};

impl Examination<'_> {
    pub fn check_route(&self, proxied: &dyn Proxied, install: &Install, found: &mut Finding) -> Result<()> {
        let project = std::env::current_dir().ok().filter(|_| !self.places.is_foreign);
        let start =
            Start { places: self.places, root: &install.root, project: project.as_deref(), arguments: &[] };
        let layers = proxied.layers(&start)?;
        let base_urls = proxied.base_urls(&start, &layers).context("its requests are not shortened")?;
        if !install.has(Part::BaseUrl) {
            found.proxy = self.manual_proxy(&base_urls, &layers);
            let (program, name) =
                (install.harness.facts().program.unwrap_or_default(), install.harness.name());
            let home = &self.places.home;
            let may_be_by_hand = found.last_request.is_some() && !Running::list(home).is_empty();
            ensure!(
                found.proxy.is_some() || may_be_by_hand || LastRun::load(home, &wrap_of(name)).is_some(),
                "its requests do not go through jev-wasm; run it as `jev-wasm wrap {program}`, or run `jev-wasm \
                 install --target {name} --apply`"
            );
            return Ok(());
        }
        let checks = [
            self.check_hooks(proxied, install, &layers),
            self.check_recall(proxied, &layers).map(|recall| found.recall = Some(recall)),
            self.installed_proxy(install).map(|status| found.proxy = Some(status)),
            require_loopback(&layers),
        ];
        checks.into_iter().filter_map(Result::err).for_each(|error| found.add_problem(format!("{error:#}")));
        let reached =
            base_urls.iter().try_for_each(|base_url| self.check_base_url(base_url, install, &start, &layers));
        reached.inspect_err(|_| found.proxy = None)
    }

    fn manual_proxy(&self, base_urls: &[BaseUrl], layers: &Layers) -> Option<Status> {
        let mut urls =
            base_urls.iter().filter_map(|base_url| layers.texts(&base_url.keys).next()?.1.parse().ok());
        urls.find_map(|url| Running::at(&self.places.home, &url))?.status().ok()
    }

    fn check_base_url(
        &self,
        base_url: &BaseUrl,
        install: &Install,
        start: &Start,
        layers: &Layers,
    ) -> Result<()> {
        let (name, mut texts) = (base_url.name(), layers.texts(&base_url.keys));
        let Some((source, text)) = texts.next() else {
            let hider = gemini::dotenv(start)
                .filter(|path| install.harness == Harness::Gemini && !path.starts_with(start.root));
            match hider {
                Some(path) => bail!(
                    "{} hides our .env in this folder; run `jev-wasm wrap gemini` here",
                    self.places.show(&path)
                ),
                None => bail!("{name} is not set, so its requests go past the proxy; {REPAIR}"),
            }
        };
        let url = text.parse::<Url>().ok();
        let Some(route) = url.as_ref().and_then(route_in) else {
            let mend = if matches!(source, Source::User(_)) {
                REPAIR
            } else {
                "remove it there, or use `jev-wasm wrap`"
            };
            bail!("{name} in {} leads past the proxy; {mend}", source.show(self.places));
        };
        if let Some(route) = install.routes.get(route).filter(|route| route.is_inherited) {
            let own = base_url.upstream(layers, self.places, &install.routes)?.map(String::from);
            ensure!(
                own == route.upstream,
                "our {name} outranks the one that you set later, which gets no request; {REPAIR}"
            );
        }
        Ok(())
    }

    fn check_hooks(&self, proxied: &dyn Proxied, install: &Install, layers: &Layers) -> Result<()> {
        if let Some(switch) = proxied.hooks_switch(layers) {
            bail!(
                "{switch} switches off the hooks that start the proxy; undo that, or run `jev-wasm uninstall --apply`"
            );
        }
        if install.harness == Harness::Codex {
            let is_trusted = codex::trusts_start_hooks(self.places, install, layers)?;
            ensure!(
                is_trusted,
                "Codex does not trust or has disabled the hooks that start the proxy; see its /hooks, or {REPAIR}"
            );
        }
        Ok(())
    }

    fn check_recall(&self, proxied: &dyn Proxied, layers: &Layers) -> Result<&'static str> {
        if !self.cuts {
            return Ok("not needed, since nothing is cut");
        }
        let profile = self.profile.name();
        ensure!(
            proxied.server(layers).is_some(),
            "the model lacks jev_recall, so {profile} cuts nothing; {REPAIR}"
        );
        match proxied.recall_fault(layers) {
            Some(fault) => bail!("the model cannot freely call jev_recall: {fault}"),
            None => Ok("visible and allowed"),
        }
    }

    fn installed_proxy(&self, install: &Install) -> Result<Status> {
        let service = Service::load(&self.places.home)?;
        let service =
            service.filter(|service| install.routes.keys().all(|name| service.routes.contains_key(name)));
        let service = service.with_context(|| format!("the proxy has lost its route; {REPAIR}"))?;
        let Some(proxy) = service::running(&self.places.home).pop() else {
            service.require_free_port()?;
            bail!(
                "the proxy is not running; `jev-wasm proxy start` starts it, as the harness's next session does"
            );
        };
        let restart = "`jev-wasm proxy start` replaces it";
        let status = proxy.status().map_err(|error| anyhow::anyhow!("{error}; {restart}"))?;
        ensure!(
            status.stamp == service.stamp(),
            "the proxy is from before an upgrade, at version {}; {restart}",
            status.version
        );
        Ok(status)
    }
}
