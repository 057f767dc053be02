"""A Keras model of the user's own, as a function of explicit weights."""

import inspect
import pkgutil
import sys
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mbtool.episode import InputFormat
from mbtool.errors import UsageError
from mbtool.nets import kernels
from mbtool.nets.backbones.normalised import (
    BlockNames,
    Moments,
    NormalisedNetwork,
    stored_moment_names,
)
from mbtool.nets.weights import Variables, Weights
from mbtool.settings.recipe import Network

REMEDY = (
    "Name a function that takes the shape of one input, and returns a Keras model from such "
    "inputs to one tensor of vectors or of square maps."
)

_moments: ContextVar[Moments] = ContextVar("moments")  # set while `through` runs the model


class KerasBackbone(NormalisedNetwork):
    """Each layer with weights is a block.

    The model always runs as in inference, so dropout is off. Its trainable batch normalisations
    take their moments from the support set, as mbtool's own networks do.
    """

    def __init__(
        self, settings: Network, inputs: InputFormat, variables: Variables, frozen_blocks: int
    ) -> None:
        self.inputs = inputs
        self.model, (side, _, channels) = _built(settings.backbone, inputs, variables.seed)
        self.stand_ins: dict[str, keras.Variable] = {}  # the model's variable for each of ours
        layers = self.model._flatten_layers()
        blocks = [
            self._adopt(layer, f"net/layer{number}", variables, settings.stored_moments)
            for number, layer in enumerate(each for each in layers if _own_weights(each))
        ]
        blocks = [block for block in blocks if block.weights or block.norms]
        super().__init__(settings, blocks, frozen_blocks, side, channels)
        self.is_frozen |= not blocks
        self.frozen_names += [name for name in self.stand_ins if name not in self.weight_names]
        self._check_norms_are_used_once(settings.backbone, variables.read())

    def through(self, weights: Weights, inputs: tf.Tensor, moments: Moments) -> tf.Tensor:
        size = self.inputs.size
        # A crop or a view has another size than the one that the model was built for.
        if self.inputs.has_images and inputs.shape[1] != size:
            inputs = tf.cast(tf.image.resize(inputs, (size, size)), inputs.dtype)
        token = _moments.set(moments)
        try:
            with keras.StatelessScope([(each, weights[n]) for n, each in self.stand_ins.items()]):
                outputs = self.model(inputs, training=False)
        finally:
            _moments.reset(token)
        return outputs if outputs.shape.rank == 4 else outputs[:, None, None]

    def _check_norms_are_used_once(self, backbone: str, weights: Weights) -> None:
        used = list[str]()

        def moments(name: str, maps: kernels.Maps) -> tuple[tf.Tensor, tf.Tensor]:
            used.append(name)
            return maps.powers(None)

        self.through(
            weights, tf.zeros([2, *self.inputs.example_shape], keras.config.floatx()), moments
        )
        if len(set(used)) < len(used):
            raise UsageError(
                f"The backbone '{backbone}' calls one BatchNormalization layer twice.",
                "Give each place a layer of its own, so that each has its own statistics.",
            )

    def _adopt(
        self, layer: keras.Layer, block: str, variables: Variables, stored_moments: bool
    ) -> BlockNames:
        own = {f"{block}/{n}/{each.name}": each for n, each in enumerate(_own_weights(layer))}
        for name, variable in own.items():
            variables.add(name, variable.numpy())
        self.stand_ins |= own
        trained = [name for name, each in own.items() if layer.trainable and each.trainable]
        if not (isinstance(layer, keras.layers.BatchNormalization) and layer.trainable):
            return BlockNames(trained, [])
        layer.call = partial(_normalise, layer, block)
        if stored_moments:
            mean, log_variance = stored_moment_names(block)
            variables.add(mean, layer.moving_mean.numpy())
            variables.add(log_variance, np.log(layer.moving_variance.numpy() + 1e-12))
        return BlockNames(trained, [block])


def _normalise(layer: keras.Layer, name: str, inputs: tf.Tensor, **_modes: Any) -> tf.Tensor:
    maps = kernels.current().as_maps(keras.ops.moveaxis(inputs, layer.axis, -1))
    mean, variance = _moments.get()(name, maps)
    scale = tf.math.rsqrt(variance + layer.epsilon) * (layer.gamma if layer.scale else 1)
    shift = (layer.beta if layer.center else 0) - mean * scale
    return keras.ops.moveaxis(maps.affine(scale, shift), -1, layer.axis)


def _own_weights(layer: keras.Layer) -> list[keras.Variable]:
    inner = layer._flatten_layers(include_self=False)
    theirs = {id(weight) for each in inner for weight in each.weights}
    return [each for each in layer.weights if id(each) not in theirs and "float" in each.dtype]


def _built(name: str, inputs: InputFormat, seed: int) -> tuple[keras.Layer, tuple[int, ...]]:
    """The model, and the shape of its output as maps."""
    search_path = [*sys.path]
    sys.path.append(str(Path.cwd()))
    try:
        build = pkgutil.resolve_name(name)
        keras.utils.set_random_seed(seed)
        first = list(inspect.signature(build).parameters.values())[:1]
        takes_shape = any(each.default is each.empty or "shape" in each.name for each in first)
        model = build(inputs.example_shape) if takes_shape else build()
        if not isinstance(model, keras.Layer):
            raise TypeError(f"it returned a {type(model).__name__}")
        outputs = model(tf.zeros([2, *inputs.example_shape], keras.config.floatx()), training=False)
    except ImportError as error:
        remedy = "Install its package, or run mbtool in the folder that holds the module."
        raise UsageError(f"The backbone '{name}' cannot be imported ({error}).", remedy) from error
    except Exception as error:  # the user's code can raise anything
        reason = f"{type(error).__name__}: {str(error)[:300]}"
        raise UsageError(f"The backbone '{name}' cannot be built ({reason}).", REMEDY) from error
    finally:
        sys.path[:] = search_path
    shape = tuple(outputs.shape[1:]) if tf.is_tensor(outputs) else ()
    if len(shape) == 1:
        return model, (1, 1, *shape)
    if len(shape) != 3 or shape[0] != shape[1]:
        given = f"outputs of shape {shape}" if shape else "no single tensor of features"
        raise UsageError(f"The backbone '{name}' gives {given}.", REMEDY)
    return model, shape
