"""What turns a run's inputs into answers. The heads of the built-in runs need no TensorFlow."""

from mbtool.inference.heads.layered import LayeredHead
from mbtool.inference.heads.protocol import Head
from mbtool.process import runtime
from mbtool.runs.run import Run


def head_of(run: Run) -> Head:
    if run.settings.recipe.layers:
        return LayeredHead(run)
    runtime.load_tensorflow()
    from mbtool.inference.heads.graphs import Graphs

    return Graphs(run)
