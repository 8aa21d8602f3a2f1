//! Sending the spans of model calls to an OpenTelemetry collector.

use std::sync::OnceLock;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::trace::SdkTracerProvider;
use opentelemetry_sdk::trace::span_processor_with_async_runtime::BatchSpanProcessor;
use opentelemetry_sdk::{Resource, runtime};
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::registry::LookupSpan;

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

/// Nothing is sent unless an endpoint is set. Log lines, which may quote users, never are.
pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> Option<impl Layer<S>> {
    ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
        .into_iter()
        .find_map(std::env::var_os)?;
    let exporter = SpanExporter::builder()
        .with_http()
        .build()
        .inspect_err(|error| eprintln!("warning: no traces: {error}"))
        .ok()?;
    let service = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "hivewright".to_owned());
    let provider = SdkTracerProvider::builder()
        .with_span_processor(BatchSpanProcessor::builder(exporter, runtime::Tokio).build())
        .with_resource(Resource::builder().with_service_name(service).build());
    let tracer = PROVIDER.get_or_init(|| provider.build()).tracer("hivewright");
    let ours = filter_fn(|metadata| metadata.is_span() && metadata.target().starts_with("hivewright"));
    Some(tracing_opentelemetry::layer().with_tracer(tracer).with_filter(ours))
}

pub(crate) fn flush() {
    if let Some(Err(error)) = PROVIDER.get().map(SdkTracerProvider::shutdown) {
        tracing::warn!("the last traces were not sent: {error}");
    }
}
