"""Decoding images, and converting them to one size and number of channels."""

import io

import numpy as np
from PIL import Image


def decode(content: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(content))
    image.load()
    return image


def to_pixels(image: Image.Image, size: int, channels: int) -> np.ndarray:
    """[size, size, channels] bytes. The mode changes first: resizing 1-bit breaks its strokes."""
    converted = image.convert("L" if channels == 1 else "RGB")
    resized = converted.resize((size, size), Image.Resampling.LANCZOS)
    return np.asarray(resized).reshape(size, size, channels)


def from_pixels(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
