"""Make a second model out of the installed one."""

import shutil

import numpy as np

HIDDEN_SIZE = 576


def write_other_weights(source, target):
    """Copy a GGUF file with its last tensor rescaled. Its size and metadata stay the same."""
    shutil.copyfile(source, target)
    output_norm = np.memmap(target, np.float32, "r+")[-HIDDEN_SIZE:]
    output_norm *= np.random.default_rng(0).uniform(0.5, 1.5, HIDDEN_SIZE)
    output_norm.flush()
