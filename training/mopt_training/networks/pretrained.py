"""Downloads and loads the public models from the Hugging Face Hub."""

from __future__ import annotations

from typing import Any

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from transformers.utils import logging

from mopt_ros.errors import BundleError

DINOV2 = "facebook/dinov2-small"
OWL_VIT = "google/owlvit-base-patch32"
SAM = "facebook/sam-vit-base"
_MODEL = ("config.json", "model.safetensors")
_TOKENIZER = ("tokenizer_config.json", "special_tokens_map.json", "vocab.json", "merges.txt")
_FILES = {DINOV2: _MODEL, OWL_VIT: _MODEL + _TOKENIZER, SAM: _MODEL}
_PROBE_TIMEOUT_S = 10


def download(*names: str) -> None:
    """Fetches those files of the models that are not cached yet; BundleError if it cannot."""
    for name in names:
        for file in _FILES[name]:
            if isinstance(try_to_load_from_cache(name, file), str):
                continue
            try:
                # One request first, since with no network a download retries for minutes.
                get_hf_file_metadata(hf_hub_url(name, file), timeout=_PROBE_TIMEOUT_S)
                hf_hub_download(name, file)
            except Exception as error:  # The errors of its HTTP libraries share no other base.
                cause = str(error).strip().partition("\n")[0] or type(error).__name__
                raise BundleError(
                    f"cannot download {name} ({cause}): run this once with a network, or copy "
                    f"{constants.HF_HUB_CACHE} from a machine that has"
                ) from error


def pretrained(loader: Any, name: str, **options: Any) -> Any:
    """`loader.from_pretrained`, which stays off the network once the model has been downloaded."""
    download(name)
    logging.disable_progress_bar()
    return loader.from_pretrained(name, local_files_only=True, **options)
