"""Colour profiles. A file's numbers mean the colours that its profile says."""

import io
from functools import lru_cache

from PIL import Image, ImageCms

SPACES = {"RGB": "RGB", "GRAY": "L", "CMYK": "CMYK"}


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """The image in sRGB. It is unchanged if its profile is sRGB, damaged or for another mode."""
    transform = _transform_from(profile) if isinstance(profile, bytes) else None
    if not transform or image.mode.removesuffix("A").replace("P", "RGB") != transform.input_mode:
        return image
    converted = transform.apply(image.convert(transform.input_mode))
    converted = converted.convert("L") if transform.input_mode == "L" else converted
    if image.has_transparency_data:
        converted.putalpha(image.convert("RGBA").getchannel("A"))
    return converted


@lru_cache(maxsize=8)
def _transform_from(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    try:
        own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (own.profile.profile_description or "").startswith("sRGB IEC"):
            return None
        mode = SPACES[own.profile.xcolor_space.strip()]
        return ImageCms.buildTransform(own, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, KeyError, ImageCms.PyCMSError):
        return None
