"""The head for features from several layers of a pretrained encoder.

It is written once. Each function takes `ops`, which is NumPy when mbtool answers for a user's
images, and `keras.ops` in training, in `eval` and in exports. Its axes are called blocks (one for
each layer and pooling), examples, ways and samples.
"""
