"""Fits TRACER and routes some texts with it, for the distill benchmark, which gives it the built-in encoder's vectors.

The job comes in on stdin as JSON. The result goes out as JSON.
"""

import importlib
import json
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

numpy = importlib.import_module("numpy")
tracer = importlib.import_module("tracer")


def measure(job: Any, folder: Path) -> dict[str, Any]:
    traces = folder / "traces.jsonl"
    traces.write_text("".join(json.dumps({"input": text, "teacher": label}) + "\n" for text, label in job["rows"]))
    config = tracer.FitConfig(target_teacher_agreement=job["agreement"])
    started = time.perf_counter()
    tracer.fit(traces, folder / "router", embeddings=numpy.array(job["vectors"], numpy.float32), config=config)
    seconds = time.perf_counter() - started
    routed = tracer.load_router(folder / "router").predict_batch(numpy.array(job["asked"], numpy.float32))
    answers = [label if handled else None for label, handled in zip(routed["labels"], routed["handled"], strict=True)]
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"answers": answers, "seconds": seconds, "peak_mib": peak_mib}


if __name__ == "__main__":
    # Whatever TRACER prints must not be taken for the result.
    channel, sys.stdout = sys.stdout, sys.stderr
    with tempfile.TemporaryDirectory() as scratch:
        json.dump(measure(json.load(sys.stdin), Path(scratch)), channel)
