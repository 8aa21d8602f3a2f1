//! The sentence encoder, on a small model with random weights that each test writes to a folder.
#![allow(clippy::unwrap_used)]

use std::path::Path;
use std::sync::mpsc;

use futures::FutureExt;
use hivewright_local::LocalEncoder;
use hivewright_model::{Encoded, Encoder, Fault};
use indicatif::{MultiProgress, ProgressDrawTarget};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

const WIDTH: usize = 64;
const POSITIONS: usize = 40;
const MAX_TOKENS: u64 = 32;
const WORDS: [&str; 9] = ["[UNK]", "[CLS]", "[SEP]", "[", "]", "sep", "bee", "hive", "##s"];

fn write(folder: &Path, file: &str, content: &Value) {
    let path = folder.join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content.to_string()).unwrap();
}

fn config(layers: usize) -> Value {
    json!({
        "model_type": "bert", "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": layers,
        "num_attention_heads": 2, "max_position_embeddings": POSITIONS, "layer_norm_eps": 1e-12, "hidden_act": "gelu",
    })
}

fn modules(pooling: &str, last: &str) -> Value {
    let module = |class: &str, path: &str| json!({ "type": format!("sentence_transformers.models.{class}"), "path": path });
    json!([module("Transformer", ""), module("Pooling", pooling), module(last, "last")])
}

fn tokenizer() -> Value {
    let vocab: Map<String, Value> =
        WORDS.iter().zip(0..).map(|(&word, id)| (word.into(), json!(id))).collect();
    json!({
        "added_tokens": [{ "id": 2, "content": "[SEP]", "special": true }],
        "normalizer": { "type": "Lowercase" },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "post_processor": { "type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2] },
        "model": {
            "type": "WordPiece", "vocab": vocab, "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    })
}

fn weights() -> Vec<u8> {
    let mut shapes = Vec::new();
    for (table, rows) in [("word", WORDS.len()), ("position", POSITIONS), ("token_type", 2)] {
        shapes.push((format!("embeddings.{table}_embeddings.weight"), vec![rows, WIDTH]));
    }
    let layer = [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
        "attention.output.LayerNorm",
        "intermediate.dense",
        "output.dense",
        "output.LayerNorm",
    ];
    for name in
        layer.iter().map(|name| format!("encoder.layer.0.{name}")).chain(["embeddings.LayerNorm".into()])
    {
        shapes.push((format!("{name}.weight"), vec![WIDTH; if name.ends_with("Norm") { 1 } else { 2 }]));
        shapes.push((format!("{name}.bias"), vec![WIDTH]));
    }
    let mut rng = fastrand::Rng::with_seed(7);
    let mut random = |count: usize| (0..count).flat_map(|_| (rng.f32() - 0.5).to_le_bytes()).collect();
    let data: Vec<Vec<u8>> = shapes.iter().map(|(_, shape)| random(shape.iter().product())).collect();
    let views = (shapes.into_iter().zip(&data))
        .map(|((name, shape), bytes)| (name, TensorView::new(Dtype::F32, shape, bytes).unwrap()));
    safetensors::serialize(views, None).unwrap()
}

/// The model, with `changes` in place of its own files.
fn model(changes: &[(&str, Value)]) -> (TempDir, LocalEncoder) {
    let folder = tempfile::tempdir().unwrap();
    let own = [
        ("config.json", config(1)),
        ("modules.json", modules("pool", "Normalize")),
        ("pool/config.json", json!({ "pooling_mode_mean_tokens": true, "pooling_mode_cls_token": false })),
        ("sentence_bert_config.json", json!({ "max_seq_length": MAX_TOKENS })),
        ("tokenizer.json", tokenizer()),
    ];
    own.iter().chain(changes).for_each(|(file, content)| write(folder.path(), file, content));
    std::fs::write(folder.path().join("model.safetensors"), weights()).unwrap();
    let bars = MultiProgress::with_draw_target(ProgressDrawTarget::hidden());
    let encoder = LocalEncoder::new(folder.path().to_str().unwrap(), bars);
    (folder, encoder)
}

async fn encode(encoder: &LocalEncoder, text: &str) -> Encoded {
    encoder.encode(&[text.to_owned()]).await.unwrap()
}

fn sentences(count: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(7);
    let words = ["bee ", "hives ", "wasp ", "] "];
    (0..count).map(|_| (0..rng.usize(..30)).map(|_| words[rng.usize(..words.len())]).collect()).collect()
}

#[tokio::test]
async fn a_text_has_the_same_unit_vector_alone_and_in_any_batch() {
    let (_folder, encoder) = model(&[]);
    let texts = sentences(200);
    let together = encoder.encode(&texts).await.unwrap();
    let alone = futures::future::join_all(texts.iter().map(|text| encode(&encoder, text))).await;
    assert_eq!(together.tokens, alone.iter().map(|one| one.tokens).sum::<u64>());
    assert_eq!(together.vectors, alone.into_iter().flat_map(|one| one.vectors).collect::<Vec<_>>());
    assert_ne!(together.vectors[0], together.vectors[1]);
    for vector in together.vectors {
        assert!((vector.iter().map(|x| x * x).sum::<f32>() - 1.0).abs() < 1e-5);
    }
}

#[tokio::test]
async fn empty_and_huge_texts_are_read_as_far_as_the_limit() {
    let (_folder, encoder) = model(&[]);
    assert_eq!(encoder.encode(&[]).await.unwrap(), Encoded { vectors: Vec::new(), tokens: 0 });
    assert_eq!(encode(&encoder, "").await.tokens, 2);
    let huge = encode(&encoder, &"bee 語 ".repeat(200_000)).await;
    assert_eq!(huge.tokens, MAX_TOKENS);
    assert_eq!(huge, encode(&encoder, &"bee 語 ".repeat(15)).await);
}

#[tokio::test]
async fn the_limit_is_the_tokenizers_if_none_is_set_and_never_beyond_the_positions() {
    for (stated, limit) in [(10.0, 10), (1e30, POSITIONS as u64)] {
        let (_folder, encoder) = model(&[
            ("sentence_bert_config.json", json!({})),
            ("tokenizer_config.json", json!({ "model_max_length": stated })),
        ]);
        assert_eq!(encode(&encoder, &"bee ".repeat(100)).await.tokens, limit);
    }
}

#[tokio::test]
async fn a_marker_in_a_text_stays_text() {
    let (_folder, encoder) = model(&[]);
    assert_eq!(encode(&encoder, "bee [SEP] hive").await, encode(&encoder, "bee [ sep ] hive").await);
}

#[tokio::test]
async fn cls_pooling_takes_the_first_token_alone() {
    let poolings = [
        (json!({ "pooling_mode_cls_token": true }), true),
        (json!({ "pooling_mode": "cls" }), true),
        (json!({ "pooling_mode": "mean" }), false),
    ];
    for (pooling, is_cls) in poolings {
        // With no layer, the first token learns nothing of the others.
        let (_folder, encoder) = model(&[("config.json", config(0)), ("pool/config.json", pooling)]);
        assert_eq!(encode(&encoder, "bee").await == encode(&encoder, "hive").await, is_cls);
    }
}

#[tokio::test]
async fn a_model_that_cannot_run_is_refused_with_the_reason() {
    let with = |mut file: Value, key: &str, value: Value| {
        file[key] = value;
        file
    };
    let added = json!([{ "id": 9, "content": "wasp", "special": false }]);
    for (file, content, reason) in [
        ("config.json", json!({ "model_type": "mpnet" }), "BERT models only"),
        ("config.json", with(config(1), "hidden_act", json!("relu")), "only gelu"),
        ("config.json", with(config(1), "position_embedding_type", json!("relative_key")), "only absolute"),
        ("config.json", with(config(1), "num_attention_heads", json!(0)), "0 heads"),
        ("config.json", config(2), "no encoder.layer.1"),
        ("modules.json", modules("pool", "Dense"), "Dense"),
        ("modules.json", modules("..", "Normalize"), "outside the model's folder"),
        ("pool/config.json", json!({ "pooling_mode_max_tokens": true }), "max_tokens"),
        ("sentence_bert_config.json", json!({ "max_seq_length": 0 }), "no room"),
        ("tokenizer.json", with(tokenizer(), "added_tokens", added), "wasp"),
        ("tokenizer.json", with(tokenizer(), "post_processor", Value::Null), "one marker at each end"),
    ] {
        let (_folder, encoder) = model(&[(file, content)]);
        let error = encoder.encode(&sentences(1)).await.unwrap_err();
        assert!(error.fault == Fault::Setup && error.message.contains(reason), "{error}");
    }
}

#[tokio::test]
async fn a_failed_load_is_tried_again() {
    let (folder, encoder) = model(&[("tokenizer.json", json!("broken"))]);
    assert!(encoder.encode(&sentences(1)).await.unwrap_err().message.contains("tokenizer.json"));
    write(folder.path(), "tokenizer.json", &tokenizer());
    assert_eq!(encode(&encoder, "bees").await.tokens, 4);
}

#[tokio::test]
async fn one_text_waits_neither_for_rayons_global_pool_nor_for_a_large_call() {
    let (release, held) = mpsc::channel::<()>();
    let held = parking_lot::Mutex::new(held);
    rayon::spawn_broadcast(move |_| held.lock().recv().unwrap_or_default());
    let (_folder, encoder) = model(&[]);
    let first = encode(&encoder, "bee").await;
    let texts = sentences(10_000);
    let mut large = encoder.encode(&texts);
    // It takes every slot that it can, and goes no further until it is polled again.
    assert!((&mut large).now_or_never().is_none());
    assert_eq!(encode(&encoder, "bee").await, first);
    assert_eq!(large.await.unwrap().vectors.len(), texts.len());
    drop(release);
}
