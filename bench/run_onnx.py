"""Runs a sentence encoder on ONNX Runtime, for the encoder benchmark.

The job comes in on stdin as JSON. The result goes out as JSON, or `null` if the model's file cannot be had.
"""

import importlib
import json
import sys
import time
from collections.abc import Sequence
from typing import Any

hub = importlib.import_module("huggingface_hub")
numpy = importlib.import_module("numpy")
onnxruntime = importlib.import_module("onnxruntime")
tokenizers = importlib.import_module("tokenizers")


class Encoder:
    def __init__(self, model: str, tokenizer: str, max_tokens: int, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.tokenizer = tokenizers.Tokenizer.from_file(tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(max_tokens)

    def one(self, text: str) -> Any:
        return self.run([self.tokenizer.encode(text).ids])

    def many(self, texts: Sequence[str], batch_tokens: int) -> Any:
        """Texts of like length go together, so that little is spent on padding."""
        tokens = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts)]
        waiting = sorted(range(len(texts)), key=lambda index: -len(tokens[index]))
        vectors: dict[int, Any] = {}
        while waiting:
            count = max(1, batch_tokens // len(tokens[waiting[0]]))
            batch, waiting = waiting[:count], waiting[count:]
            vectors.update(zip(batch, self.run([tokens[index] for index in batch]), strict=True))
        return numpy.stack([vectors[index] for index in range(len(texts))])

    def run(self, batch: Sequence[list[int]]) -> Any:
        """The longest text comes first."""
        longest = len(batch[0])
        ids = numpy.array([text + [0] * (longest - len(text)) for text in batch])
        mask = numpy.array([[1] * len(text) + [0] * (longest - len(text)) for text in batch])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
        states = self.session.run(None, inputs)[0]
        sums = numpy.einsum("btw,bt->bw", states, mask.astype(numpy.float32))
        return sums / numpy.linalg.norm(sums, axis=1, keepdims=True)


def measure(job: Any) -> dict[str, Any] | None:
    try:
        model = hub.hf_hub_download(job["onnx_repository"], job["file"])
    except OSError as error:
        print(f"Cannot download {job['file']}: {error}", file=sys.stderr)
        return None
    tokenizer = hub.hf_hub_download(job["repository"], "tokenizer.json")
    encoder = Encoder(model, tokenizer, job["max_tokens"], job["threads"])
    encoder.many(job["warm_up"], job["batch_tokens"])
    started = time.perf_counter()
    vectors = encoder.many(job["texts"], job["batch_tokens"])
    bulk_seconds = time.perf_counter() - started
    single_seconds = []
    for text in job["singles"]:
        started = time.perf_counter()
        encoder.one(text)
        single_seconds.append(time.perf_counter() - started)
    return {"vectors": vectors.tolist(), "bulk_seconds": bulk_seconds, "single_seconds": single_seconds}


if __name__ == "__main__":
    json.dump(measure(json.load(sys.stdin)), sys.stdout)
