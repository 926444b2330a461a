"""Download all-MiniLM-L6-v2 and write it as a GGUF file: `minilm_gguf.py OUT.gguf`."""

import json
import sys

import gguf
import safetensors.numpy
from conversion import Checkpoint

MODEL = Checkpoint(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
)


def add_shape(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)


def add_tokenizer(writer: gguf.GGUFWriter, config: dict) -> None:
    tokenizer = json.loads(MODEL.fetch("tokenizer.json"))
    vocab, special = tokenizer["model"]["vocab"], {t["content"] for t in tokenizer["added_tokens"]}
    tokens = sorted(vocab, key=vocab.get)
    kinds = [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    # WordPiece marks a piece that continues a word, and llama.cpp one that begins a word.
    pieces = [t if t in special else t[2:] if t[:2] == "##" else f"\u2581{t}" for t in tokens]
    writer.add_tokenizer_model("bert")
    writer.add_token_list(pieces)
    writer.add_token_types(kinds)
    writer.add_bos_token_id(vocab["[CLS]"])
    writer.add_eos_token_id(vocab["[SEP]"])
    writer.add_sep_token_id(vocab["[SEP]"])
    writer.add_unk_token_id(vocab["[UNK]"])
    writer.add_token_type_count(config["type_vocab_size"])


def add_weights(writer: gguf.GGUFWriter, config: dict) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, tensor in sorted(safetensors.numpy.load(MODEL.fetch("model.safetensors")).items()):
        if not name.startswith(("pooler.", "embeddings.position_ids")):
            writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), tensor)


if __name__ == "__main__":
    MODEL.write_gguf(sys.argv[1], "bert", add_shape, add_tokenizer, add_weights)
