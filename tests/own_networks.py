"""Backbones as a user would write them."""

import keras
from keras import layers


def residual(input_shape):
    images = keras.Input(input_shape)
    maps = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(3, 3, padding="same")(images)))
    inner = keras.Sequential([layers.Conv2D(3, 1), layers.BatchNormalization(scale=False)])
    maps = layers.MaxPooling2D(4)(maps + inner(maps))
    return keras.Model(images, layers.Dense(6)(layers.Dropout(0.5)(layers.Flatten()(maps))))


def partly_pretrained():
    fixed = [layers.Conv2D(3, 3, trainable=False), layers.BatchNormalization(trainable=False)]
    return keras.Sequential([*fixed, layers.Conv2D(4, 3, strides=2, activation="tanh")])


def two_outputs(input_shape):
    images = keras.Input(input_shape)
    return keras.Model(images, [layers.Flatten()(images)] * 2)


def no_model(input_shape):
    return input_shape


def shared_norm(input_shape):
    images, norm = keras.Input(input_shape), layers.BatchNormalization()
    return keras.Model(images, norm(layers.ReLU()(norm(images))))
