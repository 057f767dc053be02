"""Where images come from: one file per origin, one line per data set."""

from mbtool.data.sources import cifar_fs, digits, glyphs, imagenet, mnist, omniglot, ovd, sine_line
from mbtool.data.sources.source import Source

SOURCES: dict[str, Source] = {
    source.name: source
    for source in (
        omniglot.OMNIGLOT,
        mnist.MNIST,
        mnist.FASHION_MNIST,
        cifar_fs.CIFAR_FS,
        imagenet.MINI_IMAGENET,
        imagenet.TIERED_IMAGENET,
        ovd.FLOWERS102,
        ovd.DTD,
        ovd.OVD,
        glyphs.GLYPHS,
        digits.DIGITS,
        sine_line.SINE_LINE,
    )
}
