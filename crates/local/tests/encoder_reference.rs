//! The sentence encoder on real models, against what sentence-transformers 5.3 gives on PyTorch.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;

use hivewright_local::LocalEncoder;
use hivewright_model::Encoder;
use indicatif::{MultiProgress, ProgressDrawTarget};
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    text: String,
    repeats: usize,
    tokens: u64,
    /// The first numbers of the unit vector.
    start: Vec<f32>,
}

async fn check(name: &str) {
    let cases: BTreeMap<&str, Vec<Case>> =
        serde_json::from_str(include_str!("encoder_reference.json")).unwrap();
    let encoder = LocalEncoder::new(name, MultiProgress::with_draw_target(ProgressDrawTarget::hidden()));
    for Case { text, repeats, tokens, start } in &cases[name] {
        let encoded = encoder.encode(&[text.repeat(*repeats)]).await.unwrap();
        assert_eq!(encoded.tokens, *tokens, "{text}");
        let found = &encoded.vectors[0][..start.len()];
        // Between unit vectors, the cosine is one less half of the squared distance.
        let squares: f32 = found.iter().zip(start).map(|(a, b)| (a - b).powi(2)).sum();
        let cosine = 1.0 - squares * (encoded.vectors[0].len() / start.len()) as f32 / 2.0;
        println!("{name}: a cosine of about {cosine}");
        assert!(cosine > 0.99, "{text}: {found:?}");
    }
}

#[tokio::test]
#[ignore = "downloads the model"]
async fn the_english_model_agrees_with_the_reference() {
    check("all-MiniLM-L6-v2").await;
}

#[tokio::test]
#[ignore = "downloads the model"]
async fn the_multilingual_model_agrees_with_the_reference() {
    check("paraphrase-multilingual-MiniLM-L12-v2").await;
}
