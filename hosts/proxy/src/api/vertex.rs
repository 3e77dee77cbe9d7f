//! Claude on Google Cloud's Vertex AI: Anthropic's body, with the model and the region in the path.

use axum::http::HeaderMap;
use jev_engine::base::json::Fields;
use jev_engine::bus::usage_log::Usage;
use jev_engine::outline::format::Format;

use super::{Anthropic, Api, History, Purpose, model_and_method, region_after};

/// It stands in the model's place, and the body names the model.
const COUNTER: &str = "count-tokens";

pub struct Vertex;

impl Api for Vertex {
    fn format(&self) -> Format {
        Format::Anthropic
    }

    fn purpose(&self, path: &str) -> Option<Purpose> {
        let (model, method) = model_and_method(path);
        let is_ours =
            path.contains("/publishers/anthropic/") && matches!(&*method, "rawPredict" | "streamRawPredict");
        is_ours.then_some(if model == COUNTER { Purpose::Count } else { Purpose::Turn })
    }

    fn owns(&self, path: &str, _headers: &HeaderMap) -> bool {
        path.contains("/publishers/") || path.contains("/projects/") && path.contains("/locations/")
    }

    fn address(&self, path: &str, _headers: &HeaderMap) -> String {
        // Claude Code leaves the version to its base URL.
        let version = if path.starts_with("/projects/") { "/v1" } else { "" };
        match region_after("/locations/", path) {
            None | Some("global") => format!("https://aiplatform.googleapis.com{version}"),
            Some(area @ ("us" | "eu")) => format!("https://aiplatform.{area}.rep.googleapis.com{version}"),
            Some(region) => format!("https://{region}-aiplatform.googleapis.com{version}"),
        }
    }

    fn model(&self, path: &str, body: &Fields) -> String {
        Some(model_and_method(path).0)
            .filter(|model| model != COUNTER)
            .unwrap_or_else(|| body.string("model").into())
    }

    fn history(&self, headers: &HeaderMap, body: &Fields) -> History {
        Anthropic.history(headers, body)
    }

    fn read_usage(&self, event: &Fields, usage: &mut Usage) {
        Anthropic.read_usage(event, usage);
    }
}
