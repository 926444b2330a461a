"""What the scripts that write a published model as a GGUF file have in common."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import gguf
from huggingface_hub import hf_hub_download


class Checkpoint(NamedTuple):
    repo: str
    revision: str

    def fetch(self, name: str) -> bytes:
        return Path(hf_hub_download(self.repo, name, revision=self.revision)).read_bytes()

    def write_gguf(self, path: str, architecture: str, *steps: Callable) -> None:
        """Write what every transformer has, and then what each step adds."""
        config = json.loads(self.fetch("config.json"))
        writer = gguf.GGUFWriter(path, architecture)
        writer.add_name(self.repo)
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(config["num_attention_heads"])
        for add in steps:
            add(writer, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
