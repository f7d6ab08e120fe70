"""Continues a text greedily, with the key-value cache on the device.

Usage: generate.py MODEL TOKENIZER.json COUNT PROMPT

The model has the usual names of Hugging Face's and ONNX Runtime's exports.
"""

import sys
from typing import Any

import clfuse
import numpy as np
from tokenizers import Tokenizer

model, tokenizer_file, count, prompt = sys.argv[1:]
session = clfuse.InferenceSession(model, state="present.*=past_key_values.*")
tokenizer: Any = Tokenizer.from_file(tokenizer_file)
if hasattr(tokenizer, "compile"):  # From version 1.0 of tokenizers.
    tokenizer = tokenizer.compile()
tokens = tokenizer.encode(prompt).ids

# The cache starts empty. The first run takes the whole prompt, and each later one the latest token.
cached = 0
for _ in range(int(count)):
    known = {
        "input_ids": np.array([tokens[cached:]], np.int64),
        "position_ids": np.arange(cached, len(tokens), dtype=np.int64)[np.newaxis],
        "attention_mask": np.ones((1, len(tokens)), np.int64),
    }
    feed = {input.name: known[input.name] for input in session.get_inputs()}
    [logits] = session.run(["logits"], feed)
    cached = len(tokens)
    tokens.append(int(logits[0, -1].argmax()))
print(tokenizer.decode(tokens))
