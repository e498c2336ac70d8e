"""A stand-in for the pretrained speech encoder."""

import torch
from transformers import Wav2Vec2Config, Wav2Vec2Model


def write_wav2vec2(folder, seed=0):
    """Random convolutions still tell loud from quiet, and high from low."""
    config = Wav2Vec2Config(
        conv_dim=(24,) * 7,
        hidden_size=32,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        Wav2Vec2Model(config).save_pretrained(folder)
    return folder
