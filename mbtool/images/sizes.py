"""How large an image may be, and at what size it is worked on."""

MOST_PIXELS = 150_000_000
MOST_JPEG_PIXELS = 300_000_000  # it is decoded at a fraction of its size
TOO_LARGE = (
    f"larger than {MOST_PIXELS // 10**6} megapixels, or {MOST_JPEG_PIXELS // 10**6} for a JPEG"
)
WORKING_SIDE = 1024
MOST_WORKED_ON = 32_000_000  # pixels: larger images are reduced before anything copies them


def check_size(width: int, height: int, is_jpeg: bool = False) -> None:
    if width * height > (MOST_JPEG_PIXELS if is_jpeg else MOST_PIXELS):
        raise ValueError(TOO_LARGE)


def reduction_for(width: int, height: int) -> int:
    """The factor by which to shrink each side, which is 1 unless the image is very large."""
    return (
        max(min(width, height) // (2 * WORKING_SIDE), 2) if width * height > MOST_WORKED_ON else 1
    )
